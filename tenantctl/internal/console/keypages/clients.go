package keypages

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keyexport"
)

// otherClient stands for one that keyexport has no format for.
const otherClient = "other"

// clientTitles has the clients that people know by another name than keyexport's.
var clientTitles = map[string]string{
	"terraform": "OpenTofu, Terraform", "kea": "Kea", "ansible": "Ansible", "proxmox": "Proxmox", "lego-pdns": "lego over HTTP",
	otherClient: "Other",
}

// client is a program that can use a key. Tool is one of keyexport.Tools, or otherClient.
type client struct{ Tool string }

// Title is the name that people know it by.
func (c client) Title() string { return cmp.Or(clientTitles[c.Tool], c.Tool) }

// NeedsAPIURL reports whether it uses the HTTP API.
func (c client) NeedsAPIURL() bool { return keyexport.NeedsAPIURL(c.Tool) }

// NeedsHosts reports whether its settings say which names to update.
func (c client) NeedsHosts() bool { return c.Tool == "ddclient" }

func clients() (all []client) {
	for _, tool := range keyexport.Tools {
		all = append(all, client{tool})
	}
	return append(all, client{otherClient})
}

// chosenClient returns the first for a name that it does not know.
func chosenClient(tool string) client {
	all := clients()
	return all[max(slices.Index(all, client{tool}), 0)]
}

// settingsFor returns nothing if it has refused the form.
func settingsFor(r *web.Request, data keyData) []web.Snippet {
	if data.Client.Tool == otherClient {
		return []web.Snippet{
			{ID: "secret", Label: "TSIG secret", Text: data.Key.Secret},
			{ID: "api-key", Label: "X-API-Key, for the HTTP API", Text: data.Key.APIKey},
		}
	}
	r.Session.Settings.Key = data.Name
	options := keyexport.Options{Tool: data.Client.Tool, APIURL: r.Form.Get("api_url"), Hosts: r.Form.List("hosts")}
	result, err := keyexport.Export(r.Context(), r.Session, options)
	if err != nil {
		refuseExport(r.Form, err)
		return nil
	}
	return []web.Snippet{{ID: "settings", Label: "Settings for " + data.Client.Title(), Text: result.Config}}
}

var (
	// keyexport words its mends for the command line. These put them for a form.
	commandMend = regexp.MustCompile("run `bao write .*")
	flagWords   = strings.NewReplacer(
		" with --api-url", "", " in --api-url", "", "--api-url", "the URL", " with --host", "",
		"name another with --key", "use another key", "give the address with --server", "ask the operator to give the pool an address",
	)
)

// refuseExport finds the field by the flag that the error names.
func refuseExport(form *web.Form, err error) {
	if !fault.Is(err, fault.KindUsage) {
		form.Refuse("", err)
		return
	}
	text, field := err.Error(), ""
	switch {
	case strings.Contains(text, "--api-url"):
		field = "api_url"
	case strings.Contains(text, "--host"), strings.HasPrefix(text, "the host "):
		field = "hosts"
	}
	text = commandMend.ReplaceAllString(flagWords.Replace(text), "make a key that may read whole zones")
	form.Refuse(field, errors.New(text))
}
