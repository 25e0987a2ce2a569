// Package keypages is the console's views of a tenant's TSIG keys. Only the answer to a POST ever holds a secret.
package keypages

import (
	"embed"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// defaultKey is the one that onboarding makes. The console and tenantctl read and change records with it.
const defaultKey = "default"

//go:embed templates
var files embed.FS

var listPage = web.MustParse(files, nil, "templates/list.html")

// Routes returns the views. No key's name has an underscore, so none is hidden by a path that has one.
func Routes() []web.Route {
	routes := []web.Route{
		{Pattern: "GET /t/{tenant}/keys", Handler: list},
		{Pattern: "GET /t/{tenant}/keys/_new", Handler: showNew},
		{Pattern: "POST /t/{tenant}/keys/_new", Handler: create},
		{Pattern: "POST /t/{tenant}/keys/_check", Handler: checkNew},
		{Pattern: "GET /t/{tenant}/keys/{key}", Handler: show},
		{Pattern: "POST /t/{tenant}/keys/{key}", Handler: reveal},
		{Pattern: "GET /t/{tenant}/keys/{key}/rotate", Handler: askRotate},
		{Pattern: "POST /t/{tenant}/keys/{key}/rotate", Handler: rotate},
		{Pattern: "GET /t/{tenant}/keys/{key}/delete", Handler: askDelete},
		{Pattern: "POST /t/{tenant}/keys/{key}/delete", Handler: deleteKey},
	}
	for i := range routes {
		routes[i].NoWorkloads = true
	}
	return routes
}

type listData struct {
	Keys  []api.ListedKey
	Pager web.Pager
	// Locked means that the visitor can only delete keys, because the tenant is suspended.
	Locked     bool
	HasDefault bool
}

func list(r *web.Request) error {
	keys, err := listKeys(r)
	if err != nil {
		return err
	}
	data := listData{Locked: r.Tenant.Suspended && !r.Visitor.Operator, HasDefault: hasKey(keys, defaultKey)}
	search := strings.ToLower(r.Query("q"))
	keys = slices.DeleteFunc(keys, func(key api.ListedKey) bool {
		words := slices.Concat([]string{key.Name, key.KeyName}, key.Names, key.Types)
		return !strings.Contains(strings.ToLower(strings.Join(words, " ")), search)
	})
	data.Keys, data.Pager = web.Paginate(r, keys)
	return r.Render(listPage, "Keys", data)
}

func listKeys(r *web.Request) ([]api.ListedKey, error) {
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return nil, err
	}
	return engine.ListKeys(r.Context())
}

func hasKey(keys []api.ListedKey, name string) bool {
	return slices.ContainsFunc(keys, func(key api.ListedKey) bool { return key.Name == name })
}
