package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/integration/internal/host"
	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// demo is all that one run has started.
type demo struct {
	state        *state
	site         *stack.Site
	dns          *stack.CoreDNS
	https        *port.Port
	tdemo, other *stack.Tenant

	// closers undo the starts, and run last to first.
	closers []func()
	// died has room for one error from each server.
	died chan error
}

func (d *demo) close() {
	for _, closer := range slices.Backward(d.closers) {
		closer()
	}
	d.state.release()
}

// watch reports a server's end to died.
func (d *demo) watch(name string, process *proc.Process) {
	go func() {
		<-process.Done()
		d.died <- fmt.Errorf("%s has stopped:\n%s", name, proc.Tail(process.Log()))
	}()
}

// setUp does the operator's part.
func (d *demo) setUp(ctx context.Context) error {
	for _, name := range []string{stack.PluginBinary, stack.CoreDNSBinary, stack.CLIBinary} {
		if _, err := stack.Binary(name); err != nil {
			return err
		}
	}
	binary, err := host.Find(ctx, os.Stdout)
	if err != nil {
		return err
	}
	heading("The operator sets up the site (docs/reference/setup.md has the commands)")

	h, err := stack.StartHost(ctx, binary.Path, d.state.path("host"))
	if err != nil {
		return err
	}
	d.closers = append(d.closers, h.Close)
	d.watch("the plugin host", h.Process)
	if d.site, err = h.NewSite(ctx, stack.PluginName); err != nil {
		return err
	}
	d.closers = append(d.closers, d.site.Close)
	fmt.Printf("The host is at %s, with the engine (%s) mounted at %s.\n", h.Addr, h.PluginVersion, d.site.Mount)

	if err := d.site.Configure(ctx); err != nil {
		return err
	}
	if err := d.site.Ceremony(ctx); err != nil {
		return err
	}
	fmt.Printf("A new root signed a site CA, limited to %s, and that signed the engine's CA.\n", stack.Domain)

	if d.dns, err = d.site.NewCoreDNS(d.state.path("coredns"), stack.CoreDNSConfig{AppRole: true, Block: []string{"log"}}); err != nil {
		return err
	}
	d.closers = append(d.closers, d.dns.Close)
	if err := d.dns.Start(ctx); err != nil {
		return err
	}
	d.watch("CoreDNS", d.dns.Process)
	if err := d.dns.WaitFirstPoll(ctx); err != nil {
		return err
	}
	fmt.Printf("CoreDNS is at %s.\n", d.dns.Addr())

	for i, tenant := range []**stack.Tenant{&d.tdemo, &d.other} {
		name := []string{"tdemo", "tother"}[i]
		if *tenant, err = d.site.Onboard(ctx, name, stack.Fields{"index": i + 1}); err != nil {
			return err
		}
		fmt.Printf("Tenant %s has the zones %s and %s\n", name, (*tenant).Zone, strings.Join((*tenant).ReverseZones, ", "))
	}

	if d.https, err = port.Reserve(); err != nil {
		return err
	}
	d.closers = append(d.closers, d.https.Release)
	if binary.Kind == host.Vault {
		fmt.Println("The host is Vault, so `bao` below is a small script that runs vault.")
	}
	return d.writeFiles()
}

const page = "Hello from tdemo, over HTTPS."

// writeFiles leaves what the tour's commands, and then the user's, need.
func (d *demo) writeFiles() error {
	h := d.site.Host
	if err := h.WriteCLI(d.state.path("bin")); err != nil {
		return err
	}
	cli, err := stack.Binary(stack.CLIBinary)
	if err != nil {
		return err
	}
	if err := os.Symlink(cli, d.state.path("bin", stack.CLIBinary)); err != nil {
		return err
	}
	if err := os.Mkdir(d.state.path("www"), 0o700); err != nil {
		return err
	}

	var env strings.Builder
	env.WriteString("# Source this in a POSIX shell. It works while the run that wrote it is up.\n")
	env.WriteString("unset BAO_NAMESPACE VAULT_NAMESPACE BAO_AGENT_ADDR VAULT_AGENT_ADDR\n")
	for _, variable := range [][2]string{
		{"BAO_ADDR", h.Addr}, {"VAULT_ADDR", h.Addr},
		{"BAO_TOKEN", d.tdemo.Token()}, {"VAULT_TOKEN", d.tdemo.Token()},
		{"TDEMO_TOKEN", d.tdemo.Token()}, {"TOTHER_TOKEN", d.other.Token()},
		{"OPERATOR_TOKEN", d.site.Operator.Token()}, {"ROOT_TOKEN", h.Root.Token()}, {"UNSEAL_KEY", h.UnsealKey},
		{"TENANTCTL_STATE_DIR", d.state.path("tenantctl")}, {"TENANTCTL_CONFIG", os.DevNull},
		{"TENANTCTL_RESOLVER", d.dns.Addr().String()}, // The machine's own knows nothing of the demo's zones.
		{"DNS_PORT", strconv.Itoa(int(d.dns.Addr().Port()))}, {"HTTPS_PORT", strconv.Itoa(int(d.https.Number()))},
	} {
		fmt.Fprintf(&env, "export %s=%s\n", variable[0], stack.ShellQuote(variable[1]))
	}
	fmt.Fprintf(&env, "export PATH=%s:\"$PATH\"\n", stack.ShellQuote(d.state.path("bin")))
	fmt.Fprintf(&env, "export no_proxy=\"127.0.0.1,.%s${no_proxy:+,$no_proxy}\"\n", stack.Domain)

	for name, text := range map[string]string{"env": env.String(), "root.pem": siteca.PEM(d.site.CA.Root), "www/hello": page + "\n"} {
		if err := stack.WriteFile(d.state.path(name), text); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) explainHowToGoOn() {
	heading("Everything stays up until Ctrl-C")
	fmt.Printf(`In another terminal you can try the commands above, or go on as tdemo (docs/guides/tenant.md):

    cd %s && . ./env
    bao read tenant-pki/self
    tenantctl dns list
    BAO_TOKEN=$OPERATOR_TOKEN bao write tenant-pki/tenants/tthird index=3

env also sets TOTHER_TOKEN, ROOT_TOKEN and UNSEAL_KEY. The logs are host/server.log and coredns/coredns.log.
The next start begins afresh.
`, stack.ShellQuote(d.state.dir))
}
