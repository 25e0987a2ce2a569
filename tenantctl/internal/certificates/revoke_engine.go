package certificates

import (
	"context"
	"math/big"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

var (
	serialText  = regexp.MustCompile(`^(?i)(serial=)?([0-9a-f]{30,40}|[0-9a-f]{2}([:-][0-9a-f]{2}){14,19})$`)
	serialMarks = strings.NewReplacer("serial=", "", ":", "", "-", "")
)

// parseSerial reads one of the engine's serial numbers, as the engine or openssl prints it.
func parseSerial(text string) (string, bool) {
	text = strings.TrimSpace(text)
	if !serialText.MatchString(text) {
		return "", false
	}
	number, ok := new(big.Int).SetString(serialMarks.Replace(strings.ToLower(text)), 16)
	if !ok || number.Sign() == 0 {
		return "", false
	}
	return keypair.Serial(number), true
}

func (r *revocation) engineSerial(ctx context.Context, serial string) error {
	own, err := findEngine(ctx, r.session)
	if err != nil {
		return err
	}
	if err := r.revokeAtEngine(ctx, own, serial); err != nil {
		return err
	}
	return r.retire(ctx, func(record *certstore.Record) bool { return record.Current.Serial == serial })
}

// engineDirectory revokes each certificate that a directory has held. Only a compromise is worth reporting for one that
// has expired, since the engine then refuses its key.
func (r *revocation) engineDirectory(ctx context.Context, record *certstore.Record) error {
	own, err := findEngine(ctx, r.session)
	if err != nil {
		return err
	}
	if from := record.Authority; from != own.authority {
		return fault.Usage("%s has a certificate of tenant %s, from the mount %s at %s: use those settings, or give its %s",
			record.Directory, from.Tenant, from.Mount, from.Address, certdir.CertFile)
	}
	for _, cert := range record.Certificates() {
		if cert.Expired() && r.reason != certissuer.KeyCompromise {
			continue
		}
		err := r.revokeAtEngine(ctx, own, cert.Serial)
		if api.CodeOf(err) == api.CodeNotFound { // The mount may have been rebuilt.
			r.done.Notes = append(r.done.Notes, err.Error())
		} else if err != nil {
			return err
		}
	}
	return r.retire(ctx, func(other *certstore.Record) bool { return other.Directory == record.Directory })
}

func (r *revocation) revokeAtEngine(ctx context.Context, own ownEngine, serial string) error {
	earlier, err := r.earlierReason(ctx, own, serial)
	if err != nil {
		return err
	}
	var revoked api.Revocation
	if !r.session.DryRun {
		revoked, err = own.Revoke(ctx, api.RevokeRequest{SerialNumber: serial, Reason: r.reason})
		if err != nil {
			return err
		}
	}
	if r.supersedes(earlier) {
		r.done.Revoked = appendNew(r.done.Revoked, serial)
	}
	r.done.Revoked = appendNew(r.done.Revoked, revoked.AlsoRevoked...)
	return nil
}

// earlierReason returns why a certificate is revoked already, if it is.
func (r *revocation) earlierReason(ctx context.Context, own ownEngine, serial string) (string, error) {
	issued, err := own.Certificate(ctx, serial)
	if api.StatusOf(err) != http.StatusForbidden {
		return issued.Reason, err
	}
	// A workload can only read the CRLs. A record says in which one to look.
	cert := certstore.Certificate{Serial: serial}
	for _, record := range r.readable() {
		if recorded, ok := record.Find(serial); ok {
			cert = recorded
		}
	}
	return own.issuer.RevocationReason(ctx, cert)
}

// engineName revokes each valid certificate whose first name is this full name or URI, wherever it is installed. The engine
// picks them itself, in one step, because a workload may revoke by name but may not list. So a dry run has to look for them.
func (r *revocation) engineName(ctx context.Context, own ownEngine, name string) (err error) {
	hasName := func(record *certstore.Record) bool {
		return record.Authority == own.authority && record.Request.Names[0] == name
	}
	var serials []string
	if r.session.DryRun {
		serials, err = r.findByName(ctx, own, name, hasName)
	} else {
		serials, err = own.RevokeName(ctx, name, r.reason)
	}
	if err != nil {
		return err
	}
	r.done.Revoked = appendNew(r.done.Revoked, serials...)
	return r.retire(ctx, hasName)
}

func (r *revocation) findByName(
	ctx context.Context, own ownEngine, name string, hasName func(*certstore.Record) bool,
) (serials []string, err error) {
	inventory, err := own.Certificates(ctx)
	if api.StatusOf(err) == http.StatusForbidden {
		r.done.Notes = appendNew(r.done.Notes, "a workload cannot list certificates: any on other machines would be revoked too")
		for _, record := range r.readable() {
			if hasName(record) && record.Revoked == "" {
				serials = append(serials, record.Current.Serial)
			}
		}
		return serials, nil
	}
	for _, cert := range inventory {
		if cert.State == api.CertificateValid && slices.Index(namesOf(cert), name) == 0 {
			serials = append(serials, cert.SerialNumber)
		}
	}
	return serials, err
}
