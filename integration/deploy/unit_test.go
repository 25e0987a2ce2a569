package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const unitDir = "/etc/systemd/system/"

// install copies units from deploy/systemd.
func (m machine) install(names ...string) {
	m.t.Helper()
	for _, name := range names {
		m.write(unitDir+name, m.relocate(shipped(m.t, "systemd/"+name)))
	}
}

// verify requires silence too, since a setting that systemd ignores gets only a warning.
func (m machine) verify(names ...string) {
	m.t.Helper()
	args := []string{stacktest.Tool(m.t, "systemd-analyze", "systemd"), "verify", "--man=no"}
	for _, name := range names {
		require.NoError(m.t, os.Chmod(m.path(unitDir+name), 0o644))
		args = append(args, m.path(unitDir+name))
	}
	require.Empty(m.t, m.run(args...))
}

// service runs an installed unit's commands with the variables, credentials and directories that it asks for.
type service struct {
	machine
	settings map[string][]string
	env      map[string]string
}

// service takes pairs of a specifier and its value.
func (m machine) service(name string, specifiers ...string) service {
	m.t.Helper()
	s := service{m, map[string][]string{}, map[string]string{}}
	for line := range strings.Lines(strings.NewReplacer(specifiers...).Replace(m.read(unitDir + name))) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && line[0] != '#' {
			s.settings[key] = append(s.settings[key], value)
		}
	}
	variables := s.settings["Environment"]
	for _, file := range s.settings["EnvironmentFile"] {
		text, err := os.ReadFile(strings.TrimPrefix(file, "-"))
		require.NoError(m.t, err)
		variables = append(variables, strings.Split(strings.TrimSpace(string(text)), "\n")...)
	}
	for _, variable := range variables {
		key, value, _ := strings.Cut(variable, "=")
		s.env[key] = value
	}
	for _, dir := range s.settings["StateDirectory"] {
		s.env["STATE_DIRECTORY"] = m.path("/var/lib/" + dir)
		require.NoError(m.t, os.MkdirAll(s.env["STATE_DIRECTORY"], 0o700))
	}
	for _, credential := range s.settings["LoadCredential"] {
		id, file, _ := strings.Cut(credential, ":")
		s.env["CREDENTIALS_DIRECTORY"] = m.path("/run/credentials")
		m.write("/run/credentials/"+id, m.read(strings.TrimPrefix(file, m.root)))
	}
	return s
}

func (s service) exec(setting string) *exec.Cmd {
	s.t.Helper()
	require.Len(s.t, s.settings[setting], 1, setting)
	var env []string
	for key, value := range s.env {
		env = append(env, key+"="+value)
	}
	return s.command(env, strings.Fields(os.Expand(s.settings[setting][0], func(key string) string { return s.env[key] }))...)
}

// start runs a daemon until the test ends.
func (s service) start() *proc.Process {
	s.t.Helper()
	process, err := proc.Start(s.exec("ExecStart"), filepath.Join(s.t.TempDir(), "log"))
	require.NoError(s.t, err)
	s.t.Cleanup(process.Stop)
	s.env["MAINPID"] = strconv.Itoa(process.PID())
	return process
}

func (s service) reload() {
	s.t.Helper()
	stacktest.Tool(s.t, "kill", "procps")
	s.succeed(s.exec("ExecReload"))
}
