package main

import (
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is also the group. It is a number, so that Kubernetes can check runAsNonRoot.
const user = 65532

// program describes an image.
type program struct {
	// name is that of the binary and of the image. build is its id in .goreleaser.yaml.
	name, build string
	// dir has the binary.
	dir string
	// data is the directory that it may write. An image with none is only unpacked, and so has nothing to run on.
	data   string
	config v1.Config
}

var programs = []program{
	{
		name: "coredns", build: "dns", dir: "/usr/local/bin", data: "/var/lib/tenantzone",
		config: v1.Config{
			Cmd:          []string{"-conf", "/etc/coredns/Corefile"},
			ExposedPorts: map[string]struct{}{"53/tcp": {}, "53/udp": {}},
			Volumes:      map[string]struct{}{"/var/lib/tenantzone": {}},
		},
	},
	{
		name: "tenantctl", build: "tenantctl", dir: "/usr/local/bin", data: "/var/lib/tenantctl",
		// The state directory is $XDG_STATE_HOME/tenantctl. TENANTCTL_STATE_DIR would win over a settings file.
		config: v1.Config{Env: []string{"HOME=/var/lib/tenantctl", "XDG_STATE_HOME=/var/lib"}},
	},
	// OpenBao looks for a plugin at the image's root.
	{name: "openbao-plugin-secrets-tenant-pki", build: "engine", dir: "/"},
}

func (r release) image(p program, platform v1.Platform) (v1.Image, error) {
	files, err := r.files(p, platform)
	if err != nil {
		return nil, err
	}
	layer, err := newLayer(files, r.created)
	if err != nil {
		return nil, err
	}
	config := p.config
	config.Entrypoint = []string{path.Join(p.dir, p.name)}
	config.Env = append([]string{"PATH=" + p.dir}, config.Env...)
	config.User = fmt.Sprintf("%d:%d", user, user)
	config.Labels = map[string]string{
		"org.opencontainers.image.title":    "Tenantzone " + p.name,
		"org.opencontainers.image.version":  r.version,
		"org.opencontainers.image.licenses": "MPL-2.0",
	}
	created := v1.Time{Time: r.created}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make dist"}})
}

// files returns all that an image has, by path.
func (r release) files(p program, platform v1.Platform) (map[string]file, error) {
	// GoReleaser ends the folder's name with the architecture's level, such as v1.
	pattern := fmt.Sprintf("%s_%s_%s_*/bin/%s", p.build, platform.OS, platform.Architecture, p.name)
	out := os.DirFS(filepath.Join(r.work, "out"))
	built, err := fs.Glob(out, pattern)
	if err != nil || len(built) != 1 {
		return nil, fmt.Errorf("GoReleaser has not built exactly one %s", pattern)
	}
	binary, err := fs.ReadFile(out, built[0])
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(r.work, "files", "LICENSE"))
	if err != nil {
		return nil, err
	}
	files := map[string]file{
		path.Join(p.dir, p.name):            {mode: 0o755, content: binary},
		"/usr/share/doc/tenantzone/LICENSE": {mode: 0o644, content: license},
	}
	if p.data != "" {
		files[p.data] = file{mode: 0o700, isDir: true, owner: user}
		files["/tmp"] = file{mode: 0o1777, isDir: true}
		files["/etc/ssl/certs/ca-certificates.crt"] = file{mode: 0o644, content: publicRoots()}
	}
	return files, nil
}

// publicRoots are Mozilla's, in the version that go.mod names. This machine's own may differ, and may include private CAs.
func publicRoots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A PEM file cannot say that a root is trusted only in part.
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
