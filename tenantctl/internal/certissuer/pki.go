package certissuer

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// PKI is a role in a mount of OpenBao's built-in PKI engine.
type PKI struct {
	Client      *api.Client
	Mount, Role string
}

var roleName = regexp.MustCompile(`^\w([\w.-]*\w)?$`)

// Check makes sure that the mount has a CA.
func (ca PKI) Check(ctx context.Context, _ certstore.Request) error {
	if !roleName.MatchString(ca.Role) {
		return fault.Usage("%.80q is not the name of a PKI role: use letters, digits, dots and hyphens", ca.Role)
	}
	_, err := api.Fetch(ctx, ca.Client, ca.Mount+"/ca/pem")
	if fault.Is(err, fault.KindRefused) { // With no token, a missing mount is a 403.
		return fault.Refused("%s is not a PKI mount with a CA (HTTP %d): check --pki-mount and the namespace", ca.Mount, api.StatusOf(err))
	}
	return err
}

// Issue sends the names both in the CSR and beside it, since the role says which of the two the mount reads.
func (ca PKI) Issue(ctx context.Context, key *keypair.Key, request certstore.Request, _ *x509.Certificate) (string, time.Time, error) {
	csr, err := key.CSR(request.Names, request.Addresses)
	if err != nil {
		return "", time.Time{}, err
	}
	fields := map[string]string{
		"csr": pemtext.Encode("CERTIFICATE REQUEST", csr), "common_name": request.Names[0],
		"alt_names": strings.Join(request.Names[1:], ","), "ip_sans": strings.Join(request.Addresses, ","),
	}
	if request.TTLSeconds > 0 {
		fields["ttl"] = fmt.Sprintf("%ds", request.TTLSeconds)
	}
	signed, err := api.Write[api.Signed](ctx, ca.Client, ca.Mount+"/sign/"+ca.Role, fields) // The engine's answer is modelled on this one.
	// The built-in PKI has no error codes. Its words only choose the mend that is added here.
	if err != nil && strings.Contains(err.Error(), "requires keys of type") {
		err = fmt.Errorf("%w: give that in --key-type", err)
	}
	return strings.Join(append([]string{signed.Certificate, signed.IssuingCA}, signed.CAChain...), "\n"), time.Time{}, err
}

// RevocationReason needs no token. The mount keeps no reasons.
func (ca PKI) RevocationReason(ctx context.Context, cert certstore.Certificate) (string, error) {
	file, err := api.Fetch(ctx, ca.Client, ca.Mount+"/cert/"+cert.Serial)
	// A role with no_store leaves no entry until a revocation, and a mount that is gone knows of none.
	if status := api.StatusOf(err); status == http.StatusNotFound || status == http.StatusForbidden {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var entry struct{ Data api.Revocation }
	if err := json.Unmarshal(file.Body, &entry); err != nil {
		return "", fmt.Errorf("%s does not answer as a PKI mount: %w", ca.Mount, err)
	}
	if entry.Data.RevocationTime == 0 {
		return "", nil
	}
	return Unspecified, nil
}

// Revoke sends the certificate itself, which works also for a role with no_store.
func (ca PKI) Revoke(ctx context.Context, target RevocationTarget, _ string) (bool, error) {
	_, err := api.Write[struct{}](ctx, ca.Client, ca.Mount+"/revoke", api.RevokeRequest{Certificate: keypair.Encode(target.Leaf)})
	return err == nil, err
}
