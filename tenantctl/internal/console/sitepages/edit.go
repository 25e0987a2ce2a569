package sitepages

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

const (
	// maxTenantForm has room for the longest lists that the engine takes, twice and escaped.
	maxTenantForm = 2 << 20
	// shownPrefix begins the hidden fields that say what the form showed when it was opened.
	shownPrefix = "shown."
)

var formPage = parsePage("form.html")

type tenantForm struct {
	// Name is empty in the form for onboarding.
	Name  string
	Site  api.Site
	Pools []string
	// Shown is the hidden fields.
	Shown map[string]string
}

func renderForm(r *web.Request, client *api.Client, name string) error {
	data := tenantForm{Name: name, Shown: map[string]string{}}
	for field := range r.Form.Values {
		if strings.HasPrefix(field, shownPrefix) {
			data.Shown[field] = r.Form.Values.Get(field)
		}
	}
	// These only feed the hints. While OpenBao is away, the form must still come back with its input.
	data.Site, _ = client.Site(r.Context())
	data.Pools, _ = client.Pools().List(r.Context())
	if name == "" {
		return r.Render(formPage, "Onboard a tenant", data)
	}
	return r.Render(formPage, "Edit "+name, data)
}

func showOnboarding(r *web.Request) error {
	client, err := r.Session.Client()
	if err != nil {
		return err
	}
	return renderForm(r, client, "")
}

// onboard sends only the fields that are filled in, so that the others get the engine's defaults.
func onboard(r *web.Request) error {
	name := r.Form.Get("name")
	client, _, err := readTenant(r, name)
	switch {
	case client == nil:
		return err
	case name == "":
		r.Form.Refuse("name", fault.Usage("give the tenant a name"))
	case err == nil: // The same write would change that tenant.
		r.Form.Refuse("name", fault.Usage("there is already a tenant %s: choose another name, or edit that one", name))
	case api.CodeOf(err) != api.CodeUnknownTenant:
		r.Form.Refuse("name", err)
	}
	var request api.TenantRequest
	var sent []string
	for _, s := range settingsOf(api.Tenant{}, &request) {
		if r.Form.Get(s.name) != "" {
			sent = append(sent, s.name)
			r.Form.Refuse(s.name, s.read(r.Form))
		}
	}
	if !r.Form.OK() {
		return renderForm(r, client, "")
	}
	notes, err := writeTenant(r, client, name, request)
	if err != nil {
		refuseWrite(r.Form, err, sent, "name")
		return renderForm(r, client, "")
	}
	return r.Redirect(tenantPath(name), "Onboarded "+name+"."+notes)
}

func showEditing(r *web.Request) error {
	client, tenant, err := readTenant(r, r.PathValue("tenant"))
	if err != nil {
		return err
	}
	for _, s := range settingsOf(tenant, new(api.TenantRequest)) {
		r.Form.Set(s.name, s.text)
		r.Form.Set(shownPrefix+s.name, s.text)
	}
	return renderForm(r, client, tenant.Name)
}

// edit sends only the fields that the visitor has changed, so that it undoes nobody's change to another.
func edit(r *web.Request) error {
	name := r.PathValue("tenant")
	client, tenant, err := readTenant(r, name) // A write to a tenant that has been deleted would make it anew.
	if api.IsTemporary(err) {
		r.Form.Refuse("", err)
		return renderForm(r, client, name)
	}
	if err != nil {
		return err
	}
	request := api.TenantRequest{Force: r.Form.Checked("force")}
	changed := readChanges(r.Form, settingsOf(tenant, &request))
	if !r.Form.OK() {
		return renderForm(r, client, name)
	}
	if len(changed) == 0 {
		return r.Redirect(tenantPath(name), "Nothing was changed.")
	}
	notes, err := writeTenant(r, client, name, request)
	if cause, needed := needsForce(err); needed {
		return confirmForce(r, tenant, request, cause)
	}
	if err != nil {
		refuseWrite(r.Form, err, changed, "")
		return renderForm(r, client, name)
	}
	return r.Redirect(tenantPath(name), "Saved "+strings.Join(changed, ", ")+"."+notes)
}

// readChanges reads the fields that differ from what the form showed, and returns their names. It refuses one that someone
// else has changed meanwhile, but only once: the visitor has then seen the other value.
func readChanges(form *web.Form, settings []setting) (changed []string) {
	same := func(a, b string) bool { // A browser sends lines with CRLF.
		return strings.TrimSpace(strings.ReplaceAll(a, "\r", "")) == strings.TrimSpace(strings.ReplaceAll(b, "\r", ""))
	}
	for _, s := range settings {
		entered, shown := form.Get(s.name), form.Get(shownPrefix+s.name)
		switch {
		case same(entered, shown), same(entered, s.text):
		case !same(shown, s.text):
			form.Refuse(s.name, fault.Usage("someone has changed this to %q since you opened the form: save again to replace that", s.text))
			form.Set(shownPrefix+s.name, s.text)
		default:
			changed = append(changed, s.name)
			form.Refuse(s.name, s.read(form))
		}
	}
	return changed
}

// refuseWrite puts the engine's refusal beside the field that it is about. sent is the fields of the write, and nameField is
// the one for the tenant's name, if the form has it.
func refuseWrite(form *web.Form, err error, sent []string, nameField string) {
	field, refusal := splitRefusal(err)
	if slices.Contains(sent, field) {
		form.Refuse(field, refusal)
		return
	}
	text := web.Explain(err)
	firstWord, _, _ := strings.Cut(text, " ")
	switch {
	case api.CodeOf(err) != api.CodeInvalid:
		field = ""
	case slices.Contains(sent, firstWord):
		field = firstWord
	case strings.Contains(text, ".arpa") && slices.Contains(sent, "networks"):
		field = "networks"
	case strings.Contains(text, " name"):
		field = nameField
	case len(sent) == 1:
		field = sent[0]
	default:
		field = ""
	}
	form.Refuse(field, err)
}

// writeTenant returns what the engine warns of, such as an entity that does not exist, as sentences to follow a message.
func writeTenant(r *web.Request, client *api.Client, name string, request api.TenantRequest) (notes string, err error) {
	client = client.WithWarnings(func(warning string) { notes += " Note: " + warning + "." })
	_, err = client.Tenants().Write(r.Context(), name, request)
	return notes, err
}

// needsForce recognises the refusal of a write that would delete records. It has no code of its own.
func needsForce(err error) (cause string, needed bool) {
	if api.CodeOf(err) != api.CodeInvalid {
		return "", false
	}
	return strings.CutSuffix(web.Explain(err), ": add force=true if that is meant")
}

// confirmForce lists every loss, since the engine names only the first. Its form sends the same fields again.
func confirmForce(r *web.Request, tenant api.Tenant, request api.TenantRequest, cause string) error {
	var losses []string
	for _, pool := range tenant.Pools {
		if request.Pools != nil && !slices.Contains(request.Pools, pool) {
			losses = append(losses, "All its records in pool "+pool+". Its keys for that pool stop working, except the default one.")
		}
	}
	if len(request.PoolAttributes) > 0 {
		losses = append(losses, "All its records in each of "+strings.Join(tenant.Pools, ", ")+" that the attributes do not choose.")
	}
	if len(losses) > 0 && len(tenant.FurtherZones) > 0 {
		losses = append(losses, "Each further zone that is in no pool that stays. Its certificates are revoked.")
	}
	for _, zone := range tenant.FurtherZones {
		holdsZone := func(name string) bool {
			return strings.HasSuffix("."+zone, "."+strings.ToLower(strings.TrimSuffix(name, ".")))
		}
		if request.AllowedZones != nil && !holdsZone(tenant.Zone) && !slices.ContainsFunc(request.AllowedZones, holdsZone) {
			losses = append(losses, "The zone "+zone+", with its records. Its certificates are revoked.")
		}
	}
	var networks []string
	if request.Index != nil && tenant.Subnet != "" {
		networks = append(networks, tenant.Subnet)
	}
	for _, network := range tenant.Networks {
		if request.Networks != nil && !slices.Contains(request.Networks, network) {
			networks = append(networks, network)
		}
	}
	for _, network := range networks {
		losses = append(losses, "Of "+network+", as far as the tenant no longer has it: the reverse zones with their records. "+
			"Certificates for those addresses are revoked.")
	}
	hidden := maps.Clone(r.Form.Values)
	hidden.Del(web.CSRFField)
	hidden.Set("force", "on")
	return r.Confirm(web.Confirmation{
		Title:  "Save, and delete records of " + tenant.Name + "?",
		Text:   "Nothing is saved yet, because " + cause + ". In all, this goes:",
		Losses: losses, Hidden: hidden, Button: "Save and delete", Cancel: tenantPath(tenant.Name),
	})
}
