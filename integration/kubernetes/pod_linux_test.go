package kubernetes

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// pod has the fields that it takes to run one.
type pod struct {
	Metadata struct {
		Name, UID string
		Labels    map[string]string
	}
	Spec struct {
		ServiceAccountName string
		SecurityContext    struct{ RunAsUser, RunAsGroup int }
		Containers         []container
		Volumes            []volume
	}
}

type container struct {
	Image           string
	Args            []string
	Ports           []containerPort
	SecurityContext struct{ ReadOnlyRootFilesystem bool }
	VolumeMounts    []struct {
		Name, MountPath string
		ReadOnly        bool
	}
	StartupProbe, LivenessProbe, ReadinessProbe *probe
}

type containerPort struct {
	Name, Protocol string
	ContainerPort  int
}

type probe struct {
	HTTPGet struct {
		Scheme, Path, Port string
		HTTPHeaders        []struct{ Name, Value string }
	}
}

type volume struct {
	Name                  string
	ConfigMap             *struct{ Name string }
	Secret                *struct{ SecretName string }
	PersistentVolumeClaim *struct{ ClaimName string }
	Projected             *struct {
		Sources []struct {
			ServiceAccountToken struct{ Path, Audience string }
		}
	}
}

// runningPod is a pod's one container.
type runningPod struct {
	*proc.Process
	container
	// volumes has the folder of each volume, by its name.
	volumes   map[string]string
	isolation syscall.SysProcAttr
}

// start does the kubelet's part. The program gets the pod's arguments, user and volumes, in a root that holds nothing else.
// Pods share the test's network, so only one DNS server can run at a time.
func (c *cluster) start(t *testing.T, p pod) *runningPod {
	t.Helper()
	require.Len(t, p.Spec.Containers, 1)
	r := &runningPod{container: p.Spec.Containers[0], volumes: map[string]string{}}
	for _, v := range p.Spec.Volumes {
		r.volumes[v.Name] = c.fill(t, p, v)
	}

	root := t.TempDir()
	bind(t, root, root)
	program, _, _ := strings.Cut(path.Base(r.Image), ":")
	entrypoint := "/usr/local/bin/" + program
	require.NoError(t, os.MkdirAll(filepath.Join(root, path.Dir(entrypoint)), 0o700))
	bind(t, stacktest.Built(t, program), writeFile(t, root, entrypoint, ""))
	for _, mount := range r.VolumeMounts {
		target := filepath.Join(root, mount.MountPath)
		require.NoError(t, os.MkdirAll(target, 0o700))
		bind(t, r.volumes[mount.Name], target)
		if mount.ReadOnly {
			makeReadOnly(t, target)
		}
	}
	require.True(t, r.SecurityContext.ReadOnlyRootFilesystem)
	makeReadOnly(t, root)

	r.isolation = syscall.SysProcAttr{
		Chroot:      root,
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: p.Spec.SecurityContext.RunAsUser, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: p.Spec.SecurityContext.RunAsGroup, HostID: os.Getgid(), Size: 1}},
	}
	cmd := r.command(append([]string{entrypoint}, r.Args...)...)
	var err error
	r.Process, err = proc.Start(cmd, filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		r.Stop()
		if t.Failed() {
			t.Logf("the log of %s:\n%s", p.Metadata.Name, proc.Tail(r.Log()))
		}
	})
	r.waitFor(t, cmp.Or(r.StartupProbe, r.LivenessProbe))
	return r
}

// command runs in the container.
func (r *runningPod) command(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, new(r.isolation)
	return cmd
}

// fill returns a folder with a volume's content.
func (c *cluster) fill(t *testing.T, p pod, v volume) string {
	t.Helper()
	files := map[string]string{}
	switch {
	case v.PersistentVolumeClaim != nil:
		dir := filepath.Join(c.claimsDir, v.PersistentVolumeClaim.ClaimName)
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700)) // A new ext4 volume has this.
		return dir
	case v.ConfigMap != nil:
		files = get[struct{ Data map[string]string }](t, c, core+"/configmaps/"+v.ConfigMap.Name).Data
	case v.Secret != nil:
		files = c.secret(t, v.Secret.SecretName)
	case v.Projected != nil:
		require.Len(t, v.Projected.Sources, 1, "the pod has the cluster's default token")
		wanted := v.Projected.Sources[0].ServiceAccountToken
		files[wanted.Path] = c.token(t, namespace, p.Spec.ServiceAccountName, wanted.Audience, p.Metadata.Name)
	}
	dir := t.TempDir()
	for name, text := range files {
		writeFile(t, dir, name, text)
	}
	return dir
}

func bind(t *testing.T, source, target string) {
	t.Helper()
	require.NoError(t, unix.Mount(source, target, "", unix.MS_BIND, ""))
	t.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
}

func makeReadOnly(t *testing.T, mount string) {
	t.Helper()
	require.NoError(t, unix.MountSetattr(unix.AT_FDCWD, mount, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

// address is where the container's port of a name is.
func (c container) address(t *testing.T, name string) string {
	t.Helper()
	i := slices.IndexFunc(c.Ports, func(p containerPort) bool { return p.Name == name })
	require.GreaterOrEqual(t, i, 0, "the container has no port %q", name)
	return fmt.Sprint("127.0.0.1:", c.Ports[i].ContainerPort)
}

// prober checks no certificate, as the kubelet does not.
var prober = &http.Client{Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true, //nolint:gosec // It asks only loopback.
}}

func (r *runningPod) ask(t *testing.T, p *probe) error {
	t.Helper()
	url := p.HTTPGet.Scheme + "://" + r.address(t, p.HTTPGet.Port) + p.HTTPGet.Path
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	for _, header := range p.HTTPGet.HTTPHeaders {
		require.Equal(t, "Host", header.Name)
		request.Host = header.Value
	}
	response, err := prober.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}

func (r *runningPod) waitFor(t *testing.T, p *probe) {
	t.Helper()
	require.NoError(t, r.WaitFor(t.Context(), p.HTTPGet.Path, func(context.Context) error { return r.ask(t, p) }))
}

func (r *runningPod) waitForLog(t *testing.T, text string) {
	t.Helper()
	require.NoError(t, r.WaitFor(t.Context(), "the log", func(context.Context) error {
		if !strings.Contains(r.Log(), text) {
			return fmt.Errorf("it does not have %q", text)
		}
		return nil
	}))
}
