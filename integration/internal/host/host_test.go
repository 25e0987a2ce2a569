package host

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOrderIsVariableThenBaoThenVaultThenReleaseThenConda(t *testing.T) {
	m := newMachine(t)
	expect := func(kind Kind, version, pathPrefix string) {
		t.Helper()
		m.log.Reset()
		h, err := m.find()
		require.NoError(t, err)
		require.Equal(t, kind, h.Kind)
		require.Equal(t, version, h.Version)
		require.True(t, strings.HasPrefix(h.Path, pathPrefix), "%s is not at %s", h, pathPrefix)
		require.Contains(t, m.log.String(), version+" at "+h.Path)
		same, err := Installed()
		require.NoError(t, err)
		require.Equal(t, h, same)
	}
	m.putMicromamba()
	expect(Vault, "2.0.1", m.tools)

	require.NoError(t, os.RemoveAll(m.tools))
	m.publish(tarball(t, "bao", saying(baoSays)))
	expect(OpenBao, "2.6.2", m.tools)

	expect(Vault, "1.21.0+ent", m.put("vault", saying("Vault v1.21.0+ent (abc), built 2026")))
	expect(OpenBao, "2.7.0-beta1", m.put("bao", saying("OpenBao v2.7.0-beta1")))

	// The kind comes from the program, not from the file's name.
	named := m.write(filepath.Join(t.TempDir(), "with space", "bao"), saying(vaultSays))
	t.Setenv("BAO", named)
	expect(Vault, "2.0.1", named)
}

func TestRelativeVariableGivesAnAbsolutePath(t *testing.T) {
	m := newMachine(t)
	want, err := filepath.Abs(m.write("here/bao", saying(baoSays)))
	require.NoError(t, err)
	t.Setenv("BAO", "here/bao")
	h, err := m.find()
	require.NoError(t, err)
	require.Equal(t, want, h.Path)
}

func TestBadVariableIsAnErrorAndNeverReplaced(t *testing.T) {
	m := newMachine(t)
	m.put("bao", saying(baoSays))
	for cause, value := range map[string]string{
		"no such file":              filepath.Join(m.path, "missing"),
		"is a directory":            m.path,
		"neither OpenBao nor Vault": m.put("other", saying("other 1.0")),
		"exit status 3":             m.put("failing", "#!/bin/sh\nexit 3\n"),
	} {
		t.Setenv("BAO", value)
		_, err := m.find()
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "BAO=")
		require.NotErrorIs(t, err, ErrNotFound)
	}
}

func TestUnrelatedProgramNamedBaoIsPassedOver(t *testing.T) {
	m := newMachine(t)
	other := m.put("bao", saying("bao_bin 0.13.0"))
	vault := m.put("vault", saying(vaultSays))
	h, err := m.find()
	require.NoError(t, err)
	require.Equal(t, vault, h.Path)
	require.Contains(t, m.log.String(), "Passing over "+other)
}

func TestVaultIsAskedItsVersionWithCloudProbesOff(t *testing.T) {
	m := newMachine(t)
	t.Setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "false")
	m.put("vault", "#!/bin/sh\necho Vault v2.0.1+$SNOWFLAKE_DISABLE_PLATFORM_DETECTION\n")
	h, err := m.find()
	require.NoError(t, err)
	require.Equal(t, "2.0.1+true", h.Version)
}

func TestInstalledNeverFetches(t *testing.T) {
	m := newMachine(t)
	m.publish(tarball(t, "bao", saying(baoSays)))
	m.putMicromamba()
	_, err := Installed()
	require.ErrorIs(t, err, ErrNotFound)
	require.ErrorContains(t, err, "make host")
	require.Zero(t, m.requests.Load())
	require.NoDirExists(t, m.tools)
}

func TestReleaseIsDownloadedOnceAndAgainWhenDamaged(t *testing.T) {
	m := newMachine(t)
	m.publish(tarball(t, "bao", saying(baoSays)))
	first, err := m.find()
	require.NoError(t, err)
	second, err := m.find()
	require.NoError(t, err)
	require.Equal(t, first, second)
	require.EqualValues(t, 2, m.requests.Load(), "the checksum file and the archive")

	m.write(first.Path, "damaged")
	third, err := m.find()
	require.NoError(t, err)
	require.Equal(t, first, third)
	require.Equal(t, []string{filepath.Dir(first.Path)}, m.kept())
}

func TestSlowerOfTwoDownloadsLeavesTheQuickerOneInPlace(t *testing.T) {
	m := newMachine(t)
	archive := tarball(t, "bao", saying(baoSays))
	quicker := filepath.Dir(m.write(filepath.Join(t.TempDir(), "copy", "bao"), saying("OpenBao v2.6.2+quicker")))
	m.serve(checksumsPath, checksums(archive))
	m.routes.HandleFunc(archivePath, func(w http.ResponseWriter, _ *http.Request) {
		if err := os.Rename(quicker, filepath.Join(m.tools, sources()[0].dir)); err != nil {
			t.Error(err)
		}
		_, _ = w.Write(archive)
	})
	h, err := m.find()
	require.NoError(t, err)
	require.Equal(t, "2.6.2+quicker", h.Version)
	require.Len(t, m.kept(), 1)
}

func TestChecksumMismatchStopsRunsNothingAndKeepsNothing(t *testing.T) {
	m := newMachine(t)
	m.putMicromamba()
	ran := filepath.Join(t.TempDir(), "ran")
	m.serve(checksumsPath, checksums(tarball(t, "bao", saying(baoSays))))
	m.serve(archivePath, tarball(t, "bao", saying(baoSays)+": >'"+ran+"'\n"))
	_, err := m.find()
	require.ErrorIs(t, err, ErrChecksum)
	require.Empty(t, m.kept())
	require.NoFileExists(t, ran)
}

func TestUnusableReleaseSaysWhyAndFallsThroughToConda(t *testing.T) {
	good := tarball(t, "bao", saying(baoSays))
	for cause, arrange := range map[string]func(*machine){
		"connection refused":    func(m *machine) { m.server.Close() },
		"404 Not Found":         func(m *machine) { m.serve(checksumsPath, checksums(good)) },
		"has no line for":       func(m *machine) { m.serve(checksumsPath, []byte("<html>Sign in</html>")) },
		"larger than the limit": func(m *machine) { m.serve(checksumsPath, make([]byte, maxChecksumBytes+1)) },
		"no file named bao":     func(m *machine) { m.publish(tarball(m.t, "docs/bao", saying(baoSays))) },
		"gzip: invalid header":  func(m *machine) { m.publish([]byte("this is not an archive")) },
		"exec format error":     func(m *machine) { m.publish(tarball(m.t, "bao", "for another machine")) },
		"OPENBAO_MIRROR is not": func(m *machine) { m.t.Setenv("OPENBAO_MIRROR", "/srv/mirror") },
		"unexpected EOF": func(m *machine) {
			m.serve(checksumsPath, checksums(good))
			m.routes.HandleFunc(archivePath, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", "100000")
				_, _ = w.Write(good)
			})
		},
	} {
		t.Run(cause, func(t *testing.T) {
			m := newMachine(t)
			m.putMicromamba()
			arrange(m)
			h, err := m.find()
			require.NoError(t, err)
			require.Equal(t, Vault, h.Kind)
			require.Regexp(t, "Cannot use OpenBao's release: .*"+cause, m.log.String())
			require.Len(t, m.kept(), 1)
		})
	}
}

func TestWithNoSourceTheErrorSaysWhatToInstall(t *testing.T) {
	m := newMachine(t)
	_, err := m.find()
	require.ErrorIs(t, err, ErrNotFound)
	require.ErrorContains(t, err, "Install OpenBao")
	require.Contains(t, m.log.String(), "micromamba is not on PATH")

	m.put("micromamba", saying("nothing provides vault")+"exit 1\n")
	_, err = m.find()
	require.ErrorIs(t, err, ErrNotFound)
	require.Contains(t, m.log.String(), "nothing provides vault")
	require.Empty(t, m.kept())
}

func TestMirrorPasswordIsSentButNeverShown(t *testing.T) {
	m := newMachine(t)
	t.Setenv("OPENBAO_MIRROR", "http://ci:hunter2@"+m.server.Listener.Addr().String()+"/mirror")
	m.routes.HandleFunc(checksumsPath, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password == "hunter2" {
			_, _ = w.Write(checksums(nil))
		}
	})
	_, err := m.find()
	require.ErrorIs(t, err, ErrNotFound)
	require.Contains(t, m.log.String(), archiveName+" answered 404")
	require.NotContains(t, m.log.String(), "hunter2")
}

func TestInterruptedDownloadKeepsNothing(t *testing.T) {
	m := newMachine(t)
	m.putMicromamba()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	m.serve(checksumsPath, checksums(nil))
	m.routes.HandleFunc(archivePath, func(_ http.ResponseWriter, r *http.Request) {
		interrupt()
		<-r.Context().Done()
	})
	_, err := Find(ctx, &m.log)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, m.kept())
}
