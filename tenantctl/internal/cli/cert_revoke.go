package cli

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

const machineGone = "cessation_of_operation"

func newCertRevokeCommand(a *app) *cobra.Command {
	var reason string
	reasons := slices.Sorted(maps.Values(certify.Reasons))
	cmd := &cobra.Command{
		Use:   "revoke SERIAL|LABEL|FILE|DIR",
		Short: "Revoke certificates, and stop renewing them",
		Long: `A label revokes every valid certificate that was requested for it, on any machine.
A directory revokes those that it has held. The files stay, and only a new
"cert request" replaces them. A revocation cannot be undone.
Certificates of --ca acme and pki are found only on the machine that has them.`,
		Example: "  tenantctl cert revoke api\n  tenantctl cert revoke /etc/tls/api --reason key_compromise",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(reasons, reason) {
				return fault.Usage("--reason: %q is not known: use one of %s", reason, strings.Join(reasons, ", "))
			}
			done, err := a.revokeTarget(cmd.Context(), args[0], reason)
			if err != nil && len(done.Revoked) == 0 {
				return err
			}
			return a.reportWith(a.revokeResult(done), err)
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "unspecified", "`why`: "+strings.Join(reasons, ", "))
	_ = cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(reasons, cobra.ShellCompDirectiveNoFileComp))
	a.writes(cmd)
	return cmd
}

type revokeResult struct {
	outcome
	certify.Revocations
}

func (a *app) revokeResult(done certify.Revocations) revokeResult {
	done.Revoked = append([]string{}, done.Revoked...)
	return revokeResult{a.outcome(len(done.Revoked)+len(done.Retired) > 0), done}
}

func (r revokeResult) Text() string { return revocationsText(r.Revocations) + r.summary() }

func revocationsText(r certify.Revocations) (text string) {
	for _, serial := range r.Revoked {
		text += "revoked " + serial + "\n"
	}
	for _, directory := range r.Retired {
		text += "no longer renewing " + directory + "\n"
	}
	return text + notesText(r.Notes)
}

func (a *app) revokeTarget(ctx context.Context, target, reason string) (none certify.Revocations, err error) {
	keeper, err := a.keeper()
	if err != nil {
		return none, err
	}
	if record, serial := keeper.HeldOutside(target); record != nil {
		return a.revokeOutside(ctx, keeper, serial, reason, record)
	}
	serial, isSerial := certify.ParseSerial(target)
	if !isSerial {
		info, statErr := os.Stat(target)
		hasSlash := strings.Contains(target, "/")
		switch {
		case statErr != nil && !hasSlash && filepath.Ext(target) != ".pem" && filepath.Ext(target) != ".crt":
			return a.revokeName(ctx, keeper, target, reason)
		case statErr == nil && !hasSlash && !strings.Contains(target, "."):
			return none, fault.Usage("%s is a label and also a path here: write ./%[1]s for the path, or the full name for the label", target)
		case statErr != nil || info.IsDir():
			if record, err := recordOf(keeper, target); err != nil {
				return none, err
			} else if record != nil {
				return a.revokeDirectory(ctx, keeper, record, reason)
			}
			if statErr == nil {
				target = filepath.Join(target, certdir.CertFile)
			}
		}
		if serial, err = serialInFile(target); err != nil {
			return none, err
		}
		if record, _ := keeper.HeldOutside("serial=" + serial); record != nil {
			return a.revokeOutside(ctx, keeper, serial, reason, record)
		}
	}
	ca, err := a.ownCA(ctx)
	if err != nil {
		return none, err
	}
	return keeper.RevokeSerial(ctx, ca, serial, reason)
}

func serialInFile(path string) (string, error) {
	text, err := textfile.Read(path, certdir.MaxFile)
	if err != nil {
		return "", err
	}
	leaf, err := keypair.ParseLeaf(text)
	if err != nil {
		return "", fault.Usage("%s: %w: give a file with one server's certificate", path, err)
	}
	return keypair.Serial(leaf.SerialNumber), nil
}

func recordOf(keeper certify.Keeper, dir string) (*certstore.Record, error) {
	dir, err := certdir.Resolve(dir)
	if err != nil {
		return nil, err
	}
	return keeper.Store.Get(dir)
}

// revokeOutside goes on past a CA that fails.
func (a *app) revokeOutside(ctx context.Context, keeper certify.Keeper, serial, reason string, records ...*certstore.Record) (done certify.Revocations, err error) {
	cas := a.recordedCAs(keeper.Store)
	defer cas.close()
	for _, record := range records {
		more, failure := keeper.RevokeOutside(ctx, cas.reach, record, serial, reason)
		done.Add(more)
		err = errors.Join(err, failure)
	}
	return done, err
}

// revokeName asks the engine, and the outside CAs that this machine has the name from. Neither needs the other.
func (a *app) revokeName(ctx context.Context, keeper certify.Keeper, label, reason string) (done certify.Revocations, err error) {
	var name string
	ca, err := a.ownCA(ctx)
	if err == nil {
		tenant, err := a.client.Tenant(ctx)
		if err != nil {
			return done, err
		}
		if name, err = certify.FullName(tenant, label); err != nil {
			return done, err
		}
	} else {
		name, _ = a.nameByZones(label) // If it has none, no record matches.
	}
	records, _ := keeper.Store.All() // The revocation tells of those that cannot be read.
	records = slices.DeleteFunc(records, func(r *certstore.Record) bool { return !r.Authority.Outside() || r.Request.Names[0] != name })
	done, outsideErr := a.revokeOutside(ctx, keeper, "", reason, records...)
	if err == nil {
		var more certify.Revocations
		more, err = keeper.RevokeName(ctx, ca, name, reason)
		done.Add(more)
	} else if a.settings.Addr == "" && len(records) > 0 {
		err = nil
	}
	if err = errors.Join(err, outsideErr); err == nil && len(done.Revoked) == 0 {
		done.Notes = append(done.Notes, "no valid certificate has "+name+" as its first name")
	}
	return done, err
}

func (a *app) revokeDirectory(ctx context.Context, keeper certify.Keeper, record *certstore.Record, reason string) (none certify.Revocations, err error) {
	if record.Authority.Outside() {
		return a.revokeOutside(ctx, keeper, "", reason, record)
	}
	ca, err := a.ownCA(ctx)
	if err != nil {
		return none, err
	}
	if from := record.Authority; from != ca.Authority {
		return none, fault.Usage("%s has a certificate of tenant %s, from the mount %s at %s: use those settings, or give its %s",
			record.Directory, from.Tenant, from.Mount, from.Address, certdir.CertFile)
	}
	return keeper.RevokeDirectory(ctx, ca, record, reason)
}

// revokeCertificates revokes those of a machine that is gone: only what dir has held, or with no dir all for its name.
func (a *app) revokeCertificates(ctx context.Context, name, dir string) (revokeResult, error) {
	keeper, err := a.keeper()
	if err != nil {
		return revokeResult{}, err
	}
	if dir == "" {
		done, err := a.revokeName(ctx, keeper, name, machineGone)
		return a.revokeResult(done), err
	}
	var done certify.Revocations
	record, err := recordOf(keeper, dir)
	if record != nil && !record.Retired {
		done, err = a.revokeDirectory(ctx, keeper, record, machineGone)
	}
	return a.revokeResult(done), err
}
