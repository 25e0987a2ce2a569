package cli

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/machine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

func init() { register(newHostCommand) }

func newHostCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "host", Short: "Give a machine its name and certificate, and take them away"}
	cmd.AddCommand(newHostUpCommand(a), newHostDownCommand(a))
	return cmd
}

type hostResult struct {
	outcome
	Name        string           `json:"name"`
	Changes     []records.Change `json:"changes"`
	Certificate *certify.Result  `json:"certificate,omitempty"`
	certify.Revocations
	Error string `json:"error,omitempty"`
}

func (r hostResult) Text() (text string) {
	for _, change := range r.Changes {
		text += change.String() + "\n"
	}
	if r.Certificate != nil {
		text += certificateText(*r.Certificate)
	}
	return text + revocationsText(r.Revocations) + r.summary()
}

// reportHost also tells what was done before a failure.
func (a *app) reportHost(r hostResult, err error) error {
	r.outcome = a.outcome(len(r.Changes)+len(r.Revoked)+len(r.Retired) > 0 || r.Certificate != nil && r.Certificate.Wrote())
	if err != nil {
		if !r.Changed {
			return err
		}
		r.Error = err.Error()
	}
	r.Changes, r.Revoked = append([]records.Change{}, r.Changes...), append([]string{}, r.Revoked...)
	return a.reportWith(r, err)
}

func newHostUpCommand(a *app) *cobra.Command {
	var (
		spec   certificateSpec
		noCert bool
		ttl    *recordTTL
	)
	cmd := &cobra.Command{
		Use:   "up NAME IP...",
		Short: "Publish a machine's addresses and PTRs, and install its certificate",
		Long: `Makes the addresses the name's only ones, points each back at it, and installs a
certificate as "cert request" does: in --install, or else in hosts/<full name>
under the state directory. After a failure, run it again.`,
		Example: "  tenantctl host up web 10.20.129.5 --install /etc/tls/web --exec 'systemctl reload nginx'",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			m := machine.Machine{TTL: uint32(*ttl)}
			if m.Addrs, err = machine.ParseAddresses(args[1:]); err != nil {
				return err
			}
			if err := a.settleCA(cmd, &spec.ca); err != nil {
				return err
			}
			if noCert {
				return a.reportHost(a.hostUp(cmd.Context(), args[0], m, nil))
			}
			return a.reportHost(a.hostUp(cmd.Context(), args[0], m, &spec))
		},
	}
	certificateFlags(cmd, &spec)
	cmd.Flags().BoolVar(&noCert, "no-cert", false, "publish the names only")
	ttl = addTTLFlag(cmd)
	for _, flag := range []string{"install", "san", "exec", "ca"} {
		cmd.MarkFlagsMutuallyExclusive("no-cert", flag)
	}
	a.writes(cmd)
	a.waits(cmd)
	return cmd
}

func (a *app) hostUp(ctx context.Context, name string, m machine.Machine, spec *certificateSpec) (r hostResult, err error) {
	publisher, zone, err := a.placeMachine(ctx, name, &m)
	if err != nil {
		return r, err
	}
	var (
		keeper certify.Keeper
		order  certify.Order
	)
	if r.Name = m.Name; spec != nil { // Checked first, so that bad input changes nothing.
		if spec.Labels = append([]string{m.Name}, spec.Labels...); spec.Dir == "" {
			spec.Dir = filepath.Join(a.settings.StateDir, "hosts", strings.TrimSuffix(m.Name, "."))
		}
		if keeper, order, err = a.checkCertificate(ctx, *spec); err != nil {
			return r, err
		}
	}
	if err := a.publishMachine(ctx, publisher, m, &r); err != nil {
		return r, err
	}
	if spec != nil {
		done, err := a.fillOrder(ctx, keeper, order)
		if done.Action != "" {
			r.Certificate = &done.Result
		}
		if err != nil {
			return r, err
		}
	}
	return r, a.wait(ctx, r.Changes, zone)
}

func newHostDownCommand(a *app) *cobra.Command {
	var noCert bool
	cmd := &cobra.Command{
		Use:   "down NAME",
		Short: "Remove a machine's addresses and PTRs, and revoke its certificates",
		Long: `Removes the name's addresses and their PTRs, and revokes every certificate that was
requested for it. It works from any machine, but finds those of --ca acme and pki
only on the one that has them. The name's other records stay.`,
		Example: "  tenantctl host down web",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.reportHost(a.hostDown(cmd.Context(), args[0], noCert))
		},
	}
	cmd.Flags().BoolVar(&noCert, "no-cert", false, "remove the names, and revoke nothing")
	a.writes(cmd)
	a.waits(cmd)
	return cmd
}

func (a *app) hostDown(ctx context.Context, name string, noCert bool) (r hostResult, err error) {
	var m machine.Machine
	publisher, zone, err := a.placeMachine(ctx, name, &m)
	if err != nil {
		return r, err
	}
	r.Name = m.Name
	err = a.publishMachine(ctx, publisher, m, &r)
	if !noCert { // Also if the DNS server is away: the key may be on a disk that has left.
		done, revokeErr := a.revokeCertificates(ctx, m.Name, "")
		r.Revocations, err = done.Revocations, errors.Join(err, revokeErr)
	}
	if err != nil {
		return r, err
	}
	return r, a.wait(ctx, r.Changes, zone)
}

// placeMachine gives a machine its full name and the key's reach, and finds its zone.
func (a *app) placeMachine(ctx context.Context, name string, m *machine.Machine) (_ *records.Publisher, zone string, err error) {
	if strings.Contains(name, "*") {
		return nil, "", fault.Usage("%q is a wildcard, and a machine has one name: use dns add and cert request", name)
	}
	publisher, err := a.publisher(ctx)
	if err != nil {
		return nil, "", err
	}
	access, err := a.dnsAccess(ctx)
	if err != nil {
		return nil, "", err
	}
	var scope machine.Scope
	if key := access.Issued; key != nil {
		scope = machine.Scope{Names: key.Names, Types: key.Types}
	}
	m.MayPoint, m.AutoPTR = scope.MayPoint, access.AutoPTR
	if m.Name, err = publisher.Name(name); err != nil {
		return nil, "", err
	}
	zone, err = publisher.FindZone(ctx, m.Name)
	return publisher, zone, err
}

func (a *app) publishMachine(ctx context.Context, publisher *records.Publisher, m machine.Machine, r *hostResult) (err error) {
	r.Changes, err = publisher.Edit(ctx, a.dryRun, func(d *records.Draft) (err error) {
		r.Notes, err = m.Plan(d)
		return err
	})
	return err
}
