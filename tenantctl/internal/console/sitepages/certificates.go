package sitepages

import (
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// anyLifetime is further ahead than any certificate ends.
const anyLifetime = 200 * 365 * 24 * time.Hour

var certificatesPage = parsePage("certificates.html")

type certificateList struct {
	Certificates []api.TenantCertificate
	// First and Next are URLs, or empty. The engine's cursor leads only forward.
	First, Next string
}

func listCertificates(r *web.Request) error {
	client, err := r.Session.Client()
	if err != nil {
		return err
	}
	query := api.CertificateQuery{Name: strings.ToLower(r.Query("name")), After: r.Query("after"), Limit: web.PageSize, ByEnd: true}
	list := client.Expiring
	switch r.Query("show") {
	case "all":
		list = client.Certificates
	case "due": // That is what Expiring gives by default.
	default:
		query.Within = api.SecondsOf(anyLifetime)
	}
	page, err := list(r.Context(), query)
	if field, refusal := splitRefusal(err); field == "name" {
		r.Form.Refuse(field, refusal)
	} else if err != nil {
		return err
	}
	data := certificateList{Certificates: page.Certificates}
	if query.After != "" {
		data.First = r.URLWith("after", "")
	}
	if page.Next != "" {
		data.Next = r.URLWith("after", page.Next)
	}
	return r.Render(certificatesPage, "All certificates", data)
}
