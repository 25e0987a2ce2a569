package certificates

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// Revocations is what a revocation changed, or would change in a dry run.
type Revocations struct {
	Revoked []string `json:"revoked"`           // Serial numbers.
	Retired []string `json:"retired,omitempty"` // Directories that are no longer renewed.
	Notes   []string `json:"notes,omitempty"`
}

// Changed reports whether anything was revoked or retired.
func (r Revocations) Changed() bool { return len(r.Revoked)+len(r.Retired) > 0 }

// revocation is one operation, which may reach several CAs. It gathers what was done, also if a later step fails.
type revocation struct {
	*manager
	reason string
	done   Revocations
}

// Revoke revokes what a target names: a serial number, a label or name, a client's URI, a certificate's file, or a directory.
// A label stands for a server's certificates, unless usage says otherwise. Other targets take no usage.
// The directories that hold those certificates are no longer renewed.
func Revoke(ctx context.Context, s *session.Session, target string, usage api.Usage, reason string) (Revocations, error) {
	if err := checkUsage(usage); err != nil {
		return Revocations{}, err
	}
	return revoke(s, reason, func(r *revocation) error { return r.byTarget(ctx, target, usage) })
}

// RevokeHost revokes the certificates of a machine that is gone: the server's that dir has held, or with no dir all for its
// name, both as a server and as a client.
func RevokeHost(ctx context.Context, s *session.Session, name, dir string) (Revocations, error) {
	return revoke(s, certissuer.CessationOfOperation, func(r *revocation) error {
		if dir == "" {
			return r.byName(ctx, name, true)
		}
		record, err := r.recordOf(dir)
		if record == nil || record.Retired || record.Request.Client {
			return err
		}
		return r.byDirectory(ctx, record)
	})
}

func revoke(s *session.Session, reason string, work func(*revocation) error) (Revocations, error) {
	if _, known := certissuer.ReasonCodes[reason]; !known {
		reasons := slices.Sorted(maps.Keys(certissuer.ReasonCodes))
		return Revocations{}, fault.Usage("--reason: %q is not known: use one of %s", reason, strings.Join(reasons, ", "))
	}
	m, err := open(s)
	if err != nil {
		return Revocations{}, err
	}
	defer m.close()
	r := &revocation{manager: m, reason: reason, done: Revocations{Revoked: []string{}}}
	err = work(r)
	return r.done, err
}

// byTarget works out what kind of thing the user has named.
func (r *revocation) byTarget(ctx context.Context, target string, usage api.Usage) error {
	if usage != "" || strings.HasPrefix(target, identityScheme) {
		return r.byLabel(ctx, target, usage)
	}
	if record, serial := r.findOutside(target); record != nil {
		return r.outside(ctx, record, serial)
	}
	if serial, ok := parseSerial(target); ok {
		return r.engineSerial(ctx, serial)
	}
	info, err := os.Stat(target)
	exists := err == nil
	hasSlash := strings.Contains(target, "/")
	switch {
	case !exists && !looksLikePath(target):
		return r.byName(ctx, target, false)
	case exists && !hasSlash && !strings.Contains(target, "."):
		return fault.Usage("%s is a label and also a path here: write ./%[1]s for the path, or the full name for the label", target)
	case exists && !info.IsDir():
		return r.byFile(ctx, target)
	}
	record, err := r.recordOf(target) // A directory that has been removed may still have a record.
	switch {
	case err != nil:
		return err
	case record != nil:
		return r.byDirectory(ctx, record)
	case exists:
		return r.byFile(ctx, filepath.Join(target, certdir.CertFile))
	}
	return r.byFile(ctx, target) // This reports that it is missing.
}

func looksLikePath(target string) bool {
	return strings.Contains(target, "/") || filepath.Ext(target) == ".pem" || filepath.Ext(target) == ".crt"
}

// byLabel is for a target that is known to be no file or serial number, since it has a usage or is a client's URI.
func (r *revocation) byLabel(ctx context.Context, target string, usage api.Usage) error {
	_, isSerial := parseSerial(target)
	isURI := strings.HasPrefix(target, identityScheme)
	switch {
	case isSerial || looksLikePath(target) && !isURI || isURI && usage == api.UsageServer:
		return fault.Usage("--usage chooses among the certificates of a label, and %s is no label: leave the flag out", target)
	case usage == api.UsageServer:
		return r.byName(ctx, target, false)
	}
	own, err := findEngine(ctx, r.session)
	if err != nil {
		return err
	}
	identity, err := identityOf(own.tenant, target)
	if err != nil {
		return err
	}
	err = r.engineName(ctx, own, identity)
	if err == nil && len(r.done.Revoked) == 0 {
		r.done.Notes = append(r.done.Notes, "no valid certificate is for "+identity)
	}
	return err
}

func (r *revocation) byFile(ctx context.Context, path string) error {
	text, err := textfile.Read(path, certdir.MaxFile)
	if err != nil {
		return err
	}
	leaf, err := keypair.ParseLeaf(text)
	if err != nil {
		return fault.Usage("%s: %w: give a file with one server's or client's certificate", path, err)
	}
	serial := keypair.Serial(leaf.SerialNumber)
	if record, _ := r.findOutside("serial=" + serial); record != nil {
		return r.outside(ctx, record, serial)
	}
	return r.engineSerial(ctx, serial)
}

func (r *revocation) byDirectory(ctx context.Context, record *certstore.Record) error {
	if record.Authority.Outside() {
		return r.outside(ctx, record, "")
	}
	return r.engineDirectory(ctx, record)
}

// byName asks the engine, and the outside CAs that this machine has the name from. It goes on past one that fails.
// withClient also revokes the certificates of the client with the same label.
func (r *revocation) byName(ctx context.Context, label string, withClient bool) error {
	own, engineErr := findEngine(ctx, r.session)
	all := r.readable()
	name, ofTenant, err := nameToRevoke(r.session.Settings, own.tenant, all, label)
	if engineErr != nil {
		name, _ = fullNameInZones(r.session.Settings.Zones, label) // If there is none, no record matches.
	} else if err != nil {
		return err
	}

	var outsideErr error
	foundOutside := false
	for _, record := range all {
		if isOutsideFor(record, name) {
			foundOutside = true
			outsideErr = errors.Join(outsideErr, r.outside(ctx, record, ""))
		}
	}
	if engineErr == nil && ofTenant {
		// The client goes first, since the engine warns of one that outlives its server. Not every name can be a client's.
		identity, noClient := identityOf(own.tenant, name)
		if withClient && noClient == nil {
			engineErr = r.engineName(ctx, own, identity)
		}
		engineErr = errors.Join(engineErr, r.engineName(ctx, own, name))
	} else if r.session.Settings.Addr == "" && foundOutside {
		engineErr = nil // This machine has no OpenBao, and needs none.
	}
	err = errors.Join(engineErr, outsideErr)
	if err == nil && len(r.done.Revoked) == 0 {
		r.done.Notes = append(r.done.Notes, "no valid certificate has "+name+" as its first name")
	}
	return err
}

func isOutsideFor(record *certstore.Record, name string) bool {
	return record.Authority.Outside() && record.Request.Names[0] == name
}

// nameToRevoke reads a label as the request did. An outside CA's certificate may be for a name at a service or of a key file,
// which is not the tenant's, although the machine also has a tenant.
func nameToRevoke(
	given settings.Settings, tenant api.Tenant, all []*certstore.Record, label string,
) (name string, ofTenant bool, err error) {
	name, err = fullNameOf(tenant, label)
	other, _ := fullNameInZones(given.Zones, label) // If there is none, no record matches.
	isFull := strings.EqualFold(other, strings.TrimSuffix(label, "."))
	isRequested := slices.ContainsFunc(all, func(record *certstore.Record) bool { return isOutsideFor(record, other) })
	if other != name && isRequested && (isFull || given.Provider.IsService()) {
		return other, false, nil
	}
	return name, true, err
}

// readable returns the records that can be read, and notes the others.
func (r *revocation) readable() []*certstore.Record {
	all, unread := r.store.All()
	for _, err := range unread {
		r.done.Notes = appendNew(r.done.Notes, err.Error())
	}
	return all
}

// retire stops the renewal of the chosen directories, and of those whose certificate was just revoked.
// If a run stops before it gets here, the next renewal finds the revocation in the CRL.
func (r *revocation) retire(ctx context.Context, chosen func(*certstore.Record) bool) error {
	markRetired := func(record *certstore.Record) (changed bool) {
		if !chosen(record) && !slices.Contains(r.done.Revoked, record.Current.Serial) {
			return false
		}
		if r.supersedes(record.Revoked) {
			record.Revoked = r.reason
		} else if record.Retired {
			return false
		}
		record.Retired = true
		return true
	}
	var failures error
	for _, record := range r.readable() {
		if markRetired(record) {
			r.done.Retired = appendNew(r.done.Retired, record.Directory)
			failures = errors.Join(failures, r.store.Change(ctx, record.Directory, markRetired))
		}
	}
	return failures
}

// supersedes reports whether this revocation changes a certificate that has an earlier reason, or none.
// Only a compromise replaces another reason.
func (r *revocation) supersedes(earlier string) bool {
	return earlier == "" || r.reason == certissuer.KeyCompromise && earlier != r.reason
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
