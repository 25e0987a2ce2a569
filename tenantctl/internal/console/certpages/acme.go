package certpages

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	acmePage        = parsePage("acme.html")
	credentialsPage = parsePage("credentials.html")
)

type acmeData struct {
	Accounts []api.ListedACMEAccount
	Pager    web.Pager
}

func showACME(r *web.Request) error {
	var data acmeData
	if !r.Visitor.Workload {
		engine, err := r.Session.Engine(r.Context())
		if err != nil {
			return err
		}
		accounts, err := engine.ACMEAccounts().Describe(r.Context())
		if err != nil {
			return err
		}
		slices.SortStableFunc(accounts, func(a, b api.ListedACMEAccount) int { return b.CreatedAt.Compare(a.CreatedAt) })
		data.Accounts, data.Pager = web.Paginate(r, accounts)
	}
	return r.Render(acmePage, "Certificates", data)
}

// newCredentials answers with the secret and does not redirect, because the engine tells it only once.
func newCredentials(r *web.Request) error {
	dropPrivateKey(r.Form, "names")
	if !r.Form.OK() {
		return showACME(r)
	}
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return err
	}
	request := api.ACMEBindingRequest{Role: r.Visitor.Role}
	if names := r.Form.List("names"); len(names) > 0 {
		request.Names = names
	}
	binding, err := engine.NewACMEBinding(r.Context(), request)
	if err != nil {
		r.Form.RefuseByPrefix(err, map[string]string{"names": "names"})
		return showACME(r)
	}
	return r.Render(credentialsPage, "ACME credentials", binding)
}

func askDeactivate(r *web.Request) error {
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return err
	}
	account, err := engine.ACMEAccounts().Get(r.Context(), r.PathValue("account"))
	if err != nil {
		return err
	}
	names := cmp.Or(strings.Join(account.Names, ", "), "any name")
	return r.Confirm(web.Confirmation{
		Title: "Deactivate this ACME account?",
		Text:  "This cannot be undone. The certificates of account " + account.ID + " stay valid until they end.",
		Losses: []string{
			"Its client can no longer get or renew certificates for " + names + ".",
			"To go on, the client needs new credentials and a new account key.",
		},
		Button: "Deactivate account", Cancel: r.URL("/certificates/acme"),
	})
}

func deactivate(r *web.Request) error {
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return err
	}
	err = engine.ACMEAccounts().Deactivate(r.Context(), r.PathValue("account"))
	if err != nil {
		return err
	}
	return r.Redirect(r.URL("/certificates/acme"), "The account is deactivated.")
}
