package certify

import (
	"context"
	"errors"
	"math/big"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// Revocations is what a revocation changed.
type Revocations struct {
	Revoked []string `json:"revoked"`           // Serial numbers.
	Retired []string `json:"retired,omitempty"` // Directories that are no longer renewed.
	Notes   []string `json:"notes,omitempty"`
}

// Add takes in what another revocation changed.
func (r *Revocations) Add(more Revocations) {
	for list, items := range map[*[]string][]string{&r.Revoked: more.Revoked, &r.Retired: more.Retired, &r.Notes: more.Notes} {
		for _, item := range items {
			if !slices.Contains(*list, item) {
				*list = append(*list, item)
			}
		}
	}
}

var serialMarks = strings.NewReplacer("serial=", "", ":", "", "-", "")

var serialText = regexp.MustCompile(`^(?i)(serial=)?([0-9a-f]{30,40}|[0-9a-f]{2}([:-][0-9a-f]{2}){14,19})$`)

// ParseSerial reads a serial number as the engine or openssl prints it.
func ParseSerial(text string) (string, bool) {
	if text = strings.TrimSpace(text); !serialText.MatchString(text) {
		return "", false
	}
	number, ok := new(big.Int).SetString(serialMarks.Replace(strings.ToLower(text)), 16)
	if !ok || number.Sign() == 0 {
		return "", false
	}
	return keypair.Serial(number), true
}

// RevokeSerial revokes one certificate.
func (k Keeper) RevokeSerial(ctx context.Context, ca *CA, serial, reason string) (Revocations, error) {
	var done Revocations
	if err := k.revokeOne(ctx, ca, serial, reason, &done); err != nil {
		return done, err
	}
	return done, k.retire(ctx, &done, reason, func(r *certstore.Record) bool { return r.Current.Serial == serial })
}

// RevokeDirectory revokes each certificate that a directory has held and that has not ended.
func (k Keeper) RevokeDirectory(ctx context.Context, ca *CA, record *certstore.Record, reason string) (Revocations, error) {
	var done Revocations
	for _, cert := range record.Held() {
		if time.Now().After(cert.Expiration) && reason != keyCompromise {
			continue
		}
		err := k.revokeOne(ctx, ca, cert.Serial, reason, &done)
		if engine.Status(err) == http.StatusNotFound { // As after the mount was rebuilt.
			done.Notes = append(done.Notes, err.Error())
		} else if err != nil {
			return done, err
		}
	}
	return done, k.retire(ctx, &done, reason, func(r *certstore.Record) bool { return r.Directory == record.Directory })
}

// RevokeName revokes each valid certificate whose first name is this full name, wherever it is installed.
func (k Keeper) RevokeName(ctx context.Context, ca *CA, name, reason string) (Revocations, error) {
	var (
		done Revocations
		err  error
	)
	if k.DryRun {
		err = k.predictByName(ctx, ca, name, &done)
	} else {
		var answer Revocations
		answer, err = engine.Write[Revocations](ctx, ca.client, ca.client.Self("revoke"), engine.Fields{"name": name, "reason": reason})
		done.Revoked = answer.Revoked
	}
	if err != nil {
		return done, err
	}
	return done, k.retire(ctx, &done, reason, func(r *certstore.Record) bool { return r.Authority == ca.Authority && r.Request.Names[0] == name })
}

func (k Keeper) predictByName(ctx context.Context, ca *CA, name string, done *Revocations) error {
	all, err := ca.Inventory(ctx)
	if engine.Status(err) == http.StatusForbidden {
		done.Notes = append(done.Notes, "a workload cannot list certificates: any on other machines would be revoked too")
		records, _ := k.Store.All() // retire tells of those that cannot be read.
		for _, r := range records {
			if r.Authority == ca.Authority && r.Request.Names[0] == name && r.Revoked == "" {
				done.Revoked = append(done.Revoked, r.Current.Serial)
			}
		}
		return nil
	}
	for _, cert := range all {
		if cert.State == string(StateValid) && len(cert.Names) > 0 && cert.Names[0] == name {
			done.Revoked = append(done.Revoked, cert.Serial)
		}
	}
	return err
}

func (k Keeper) revokeOne(ctx context.Context, ca *CA, serial, reason string, done *Revocations) error {
	before, err := k.reasonOf(ctx, ca, serial)
	if err != nil {
		return err
	}
	type revocation struct {
		Others []string `json:"also_revoked"`
	}
	var answer revocation
	if !k.DryRun {
		fields := engine.Fields{"serial_number": serial, "reason": reason}
		if answer, err = engine.Write[revocation](ctx, ca.client, ca.client.Self("revoke"), fields); err != nil {
			return err
		}
	}
	if before == "" || reason == keyCompromise && before != reason {
		answer.Others = append([]string{serial}, answer.Others...)
	}
	for _, serial := range answer.Others {
		if !slices.Contains(done.Revoked, serial) {
			done.Revoked = append(done.Revoked, serial)
		}
	}
	return nil
}

// reasonOf returns why a certificate is revoked already, or nothing.
func (k Keeper) reasonOf(ctx context.Context, ca *CA, serial string) (string, error) {
	cert, err := engine.Read[Issued](ctx, ca.client, ca.client.Self("certs/"+serial), nil)
	if engine.Status(err) != http.StatusForbidden {
		return cert.Reason, err
	}
	records, _ := k.Store.All() // retire tells of those that cannot be read.
	for _, r := range records {
		for _, held := range r.Held() {
			if held.Serial == serial {
				return ca.Revocation(ctx, held)
			}
		}
	}
	return ca.Revocation(ctx, certstore.Certificate{Serial: serial})
}

// retire stops the renewal of the chosen directories, and of those whose certificate was just revoked.
// If it is never reached, a renewal finds the revocation in the CRL.
func (k Keeper) retire(ctx context.Context, done *Revocations, reason string, chosen func(*certstore.Record) bool) (err error) {
	edit := func(r *certstore.Record) bool {
		worse := reason == keyCompromise && r.Revoked != reason
		if r.Retired && !worse || !chosen(r) && !slices.Contains(done.Revoked, r.Current.Serial) {
			return false
		}
		if r.Retired = true; worse || r.Revoked == "" {
			r.Revoked = reason
		}
		return true
	}
	records, unread := k.Store.All()
	for _, err := range unread {
		done.Notes = append(done.Notes, err.Error())
	}
	for _, r := range records {
		if !edit(r) {
			continue
		}
		if done.Retired = append(done.Retired, r.Directory); !k.DryRun {
			err = errors.Join(err, k.Store.Change(ctx, r.Directory, edit))
		}
	}
	return err
}

// Reaches says why the login for one authority must not be used for a record of another, or nothing.
func Reaches(have, record certstore.Authority) error {
	switch {
	case record.Kind != have.Kind && record.Kind != certstore.KindPKI:
		return fault.Attention("its certificate is from a CA of kind %q, which this tenantctl does not know: upgrade it", record.Kind)
	case record.Address != have.Address:
		return fault.Attention("its certificate is from %s, not %s: set BAO_ADDR to that, or request it again from here", record.Address, have.Address)
	}
	return nil
}
