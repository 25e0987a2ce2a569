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

	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// pki is a role in a mount of OpenBao's built-in PKI engine.
type pki struct {
	client      *engine.Client
	mount, role string
	timeout     time.Duration
}

// NewPKI sends no request.
func NewPKI(client *engine.Client, a certstore.Authority, timeout time.Duration) *Outside {
	return &Outside{pki{client, a.Mount, a.Role, timeout}, a}
}

var roleName = regexp.MustCompile(`^\w([\w.-]*\w)?$`)

func (ca pki) Check(ctx context.Context, _ certstore.Request) error {
	if !roleName.MatchString(ca.role) {
		return fault.Usage("%.80q is not the name of a PKI role: use letters, digits, dots and hyphens", ca.role)
	}
	_, err := ca.fetch(ctx, "ca/pem")
	if fault.Is(err, fault.KindRefused) { // With no token, a missing mount is a 403.
		return fault.Refused("%s is not a PKI mount with a CA (HTTP %d): check --pki-mount and the namespace", ca.mount, engine.Status(err))
	}
	return err
}

func (ca pki) fetch(ctx context.Context, path string) ([]byte, error) {
	return fetch(ctx, ca.client, ca.timeout, ca.mount+"/"+path)
}

func (ca pki) issue(ctx context.Context, app Application, _ *x509.Certificate) (string, time.Time, error) {
	request := app.Request
	csr, err := app.Key.CSRFor(request.Names, request.Addresses)
	if err != nil {
		return "", time.Time{}, err
	}
	// The role says whether the names come from the CSR or from the fields.
	fields := engine.Fields{
		"csr": keypair.EncodeRequest(csr), "common_name": request.Names[0],
		"alt_names": strings.Join(request.Names[1:], ","), "ip_sans": strings.Join(request.Addresses, ","),
	}
	if request.TTLSeconds > 0 {
		fields["ttl"] = request.TTLSeconds
	}
	answer, err := engine.Write[struct {
		Certificate string   `json:"certificate"`
		Issuer      string   `json:"issuing_ca"`
		Chain       []string `json:"ca_chain"`
	}](ctx, ca.client, ca.mount+"/sign/"+ca.role, fields)
	if err != nil && strings.Contains(err.Error(), "requires keys of type") {
		err = fmt.Errorf("%w: give that in --key-type", err)
	}
	return strings.Join(append([]string{answer.Certificate, answer.Issuer}, answer.Chain...), "\n"), time.Time{}, err
}

func (pki) renewAt(context.Context, *x509.Certificate) (time.Time, error) { return time.Time{}, nil }

// RevocationReason needs no token. The mount keeps no reasons.
func (ca pki) RevocationReason(ctx context.Context, cert certstore.Certificate) (string, error) {
	body, err := ca.fetch(ctx, "cert/"+cert.Serial)
	// A role with no_store leaves no entry until a revocation, and a mount that is gone knows of none.
	if status := engine.Status(err); status == http.StatusNotFound || status == http.StatusForbidden {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var entry struct {
		Data struct {
			Revoked int64 `json:"revocation_time"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &entry); err != nil {
		return "", fmt.Errorf("%s does not answer as a PKI mount: %w", ca.mount, err)
	}
	if entry.Data.Revoked == 0 {
		return "", nil
	}
	return Unspecified, nil
}

func (ca pki) Revoke(ctx context.Context, target RevocationTarget, _ string) (bool, error) {
	_, err := engine.Write[struct{}](ctx, ca.client, ca.mount+"/revoke", engine.Fields{"certificate": keypair.Encode(target.Leaf)})
	return err == nil, err
}
