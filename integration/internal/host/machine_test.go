package host

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// What the real programs print.
const (
	baoSays   = "OpenBao v2.6.2 (0123abc), committed 2026-01-01T00:00:00Z"
	vaultSays = "Vault v2.0.1, built 2026-01-01T00:00:00Z"
)

// The release's file names are spelled out here, apart from the code under test.
const (
	archiveName   = "openbao_2.6.2_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"
	archivePath   = "/mirror/v2.6.2/" + archiveName
	checksumsPath = "/mirror/v2.6.2/checksums.txt"
)

// machine is an empty PATH, an empty checkout and a release server on loopback.
type machine struct {
	t        *testing.T
	path     string
	tools    string
	server   *httptest.Server
	routes   *http.ServeMux
	requests atomic.Int32
	log      strings.Builder
}

func newMachine(t *testing.T) *machine {
	repo := t.TempDir()
	m := &machine{t: t, path: t.TempDir(), tools: filepath.Join(repo, ".tools"), routes: http.NewServeMux()}
	m.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		m.routes.ServeHTTP(w, r)
	}))
	t.Cleanup(m.server.Close)
	m.write(filepath.Join(repo, "integration", "go.mod"), "")
	t.Chdir(filepath.Join(repo, "integration"))
	t.Setenv("PATH", m.path)
	t.Setenv("BAO", "")
	t.Setenv("OPENBAO_MIRROR", m.server.URL+"/mirror/")
	return m
}

func (m *machine) find() (Host, error) { return Find(m.t.Context(), &m.log) }

func (m *machine) write(path, content string) string {
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(m.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func (m *machine) put(name, content string) string {
	return m.write(filepath.Join(m.path, name), content)
}

// putMicromamba stands in for micromamba: it puts a vault below --prefix.
func (m *machine) putMicromamba() {
	vault := m.write(filepath.Join(m.t.TempDir(), "vault"), saying(vaultSays))
	m.put("micromamba", "#!/bin/sh\nPATH=/usr/bin:/bin\n"+
		`while [ "$1" != --prefix ]; do shift || exit; done; mkdir -p "$2/bin" && cp '`+vault+`' "$2/bin"`)
}

func (m *machine) serve(path string, body []byte) {
	m.routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
}

func (m *machine) publish(archive []byte) {
	m.serve(archivePath, archive)
	m.serve(checksumsPath, checksums(archive))
}

// kept lists what is in .tools.
func (m *machine) kept() []string {
	names, err := filepath.Glob(filepath.Join(m.tools, "*"))
	require.NoError(m.t, err)
	return names
}

func saying(line string) string { return "#!/bin/sh\necho '" + line + "'\n" }

func checksums(archive []byte) []byte {
	return fmt.Appendf(nil, "%x  %s.sbom.json\n%x  %[2]s\n", sha256.Sum256(nil), archiveName, sha256.Sum256(archive))
}

// tarball holds a LICENSE and one more file.
func tarball(t *testing.T, name, content string) []byte {
	var buf bytes.Buffer
	zipped := gzip.NewWriter(&buf)
	w := tar.NewWriter(zipped)
	for _, file := range [][2]string{{"LICENSE", "text"}, {name, content}} {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: file[0], Mode: 0o755, Size: int64(len(file[1]))}))
		_, err := w.Write([]byte(file[1]))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	require.NoError(t, zipped.Close())
	return buf.Bytes()
}
