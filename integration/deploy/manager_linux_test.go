package deploy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// startManager runs as the first process of new namespaces, so that systemd sees nothing of the machine's own processes,
// control groups and /run, and everything ends with the script.
const startManager = `
mount --make-rprivate /
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /run/systemd/system
export XDG_RUNTIME_DIR=/run # The sandbox of a unit that runs as root looks for its files there.
eventually() { for _ in $(seq 600); do "$@" && return; sleep 0.1; done; return 1; }
/lib/systemd/systemd --user --unit=basic.target --log-target=null &
eventually systemctl --user --quiet is-active basic.target 2>/dev/null
trap 'systemctl --user status --no-pager "tenantctl*" || true; cat units.log' EXIT
`

// underSystemd runs a script beside a service manager that has the installed units, and only those.
func (m machine) underSystemd(script string) {
	m.t.Helper()
	stacktest.Tool(m.t, "systemctl", "systemd")
	m.write(unitDir+"basic.target", "[Unit]\n")
	m.write(unitDir+"service.d/log.conf", "[Service]\nStandardOutput=append:"+m.path("units.log")+"\n")
	cmd := m.command([]string{"SYSTEMD_UNIT_PATH=" + m.path(unitDir)}, "sh", "-ec", startManager+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWCGROUP,
		UseCgroupFD: true, CgroupFD: int(m.controlGroup().Fd()), Pdeathsig: syscall.SIGKILL,
	}
	m.succeed(cmd)
}

// controlGroup makes an empty one below the test's own.
func (m machine) controlGroup() *os.File {
	m.t.Helper()
	mounts, _ := os.ReadFile("/proc/self/mounts")
	groups, _ := os.ReadFile("/proc/self/cgroup")
	mount := regexp.MustCompile(`(?m)^\S+ (\S+) cgroup2 `).FindSubmatch(mounts)
	own := regexp.MustCompile(`(?m)^0::(.*)$`).FindSubmatch(groups)
	if mount == nil || own == nil || os.Geteuid() != 0 {
		stacktest.Missing(m.t, errors.New("this test needs root, and version 2 of control groups"))
	}
	dir, err := os.MkdirTemp(filepath.Join(string(mount[1]), string(own[1])), "tenantzone-test")
	if err != nil {
		stacktest.Missing(m.t, fmt.Errorf("this test needs to make a control group: %w", err))
	}
	m.t.Cleanup(func() {
		var made []string
		require.NoError(m.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				made = append(made, path)
			}
			return err
		}))
		for _, path := range slices.Backward(made) {
			stacktest.Eventually(m.t, "an empty control group", func() error { return os.Remove(path) })
		}
	})
	group, err := os.Open(dir)
	require.NoError(m.t, err)
	m.t.Cleanup(func() { _ = group.Close() })
	return group
}

func TestAServerThatAReloadCommandStartsOutlivesTheUnit(t *testing.T) {
	t.Parallel()
	// The server answers once it is asked, which is after the unit has stopped, and needs a file in /tmp for that.
	const server = `touch started
until [ -e asked ]; do sleep 0.1; done
file=$(mktemp -p /tmp) && rm "$file" && touch answered
`
	for name, script := range map[string]string{
		renewUnit: `
tenantctl cert request api --config etc/tenantctl/config.yaml --install tls --exec "sh $PWD/reload"
rm tls/cert.pem
touch armed
systemctl --user start tenantctl-renew
`,
		syncUnit: `
echo "ARGS=$PWD/hosts --certs $PWD/tls --exec 'sh $PWD/reload'" > etc/tenantctl/sync-inventory.env
touch armed
systemctl --user start tenantctl-sync@inventory
eventually test -e started
eventually sh -c '! grep -q reload_owed var/lib/tenantctl/certs/*.json'
systemctl --user stop tenantctl-sync@inventory
`,
	} {
		t.Run(strings.Trim(strings.TrimSuffix(name, ".service"), "@"), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.startDNS()
			w.configure()
			w.install(name)
			w.write("hosts", "web1 ansible_host=10.20.129.11\n")
			w.write("server", server)
			w.write("reload", "cd "+w.root+"\nif [ -e armed ]; then sh server & fi\n")
			w.underSystemd(script + "touch asked\neventually test -e answered\n")
		})
	}
}
