package certpages

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var revokePage = parsePage("revoke.html")

// reasons are those of RFC 5280 section 5.3.1 that the engine takes.
var reasons = []web.Option{
	{Value: "unspecified", Label: "No reason given"},
	{Value: "cessation_of_operation", Label: "It is no longer used"},
	{Value: "superseded", Label: "Another has taken its place"},
	{Value: "key_compromise", Label: "Its private key has leaked"},
	{Value: "affiliation_changed", Label: "The name has changed hands"},
	{Value: "privilege_withdrawn", Label: "Its holder may no longer have it"},
}

func reasonLabel(reason string) string {
	i := slices.IndexFunc(reasons, func(option web.Option) bool { return option.Value == reason })
	if i < 0 {
		return reason
	}
	return reasons[i].Label
}

type revokeData struct {
	// Row is nil for a workload, which cannot read a certificate, and types the serial number.
	Row     *Row
	Reasons []web.Option
}

func askRevoke(r *web.Request) error {
	data := revokeData{Reasons: reasons}
	if r.Visitor.Workload {
		return r.Render(revokePage, "Revoke a certificate?", data)
	}
	cert, err := readCertificate(r, r.Form.Get("serial"))
	if err != nil {
		return err
	}
	data.Row = new(rowOf(api.InventoryEntry{Certificate: cert}, time.Now()))
	return r.Render(revokePage, "Revoke this certificate?", data)
}

func revoke(r *web.Request) error {
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return err
	}
	outcome, err := engine.Revoke(r.Context(), api.RevokeRequest{SerialNumber: r.Form.Get("serial"), Reason: r.Form.Get("reason")})
	if err != nil {
		field := ""
		if r.Visitor.Workload {
			field = "serial"
		}
		r.Form.Refuse(field, err)
		return askRevoke(r)
	}
	message := "The certificate is revoked."
	if others := len(outcome.AlsoRevoked); others > 0 {
		message = fmt.Sprintf("The certificate is revoked, along with %s for the same key.", web.Count(others, "other"))
	}
	if r.Visitor.Workload {
		return r.Redirect(r.URL("/certificates"), message)
	}
	return r.Redirect(r.URL("/certificates/"+bareSerial(outcome.SerialNumber)), message)
}
