package keypages

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var newPage = web.MustParse(files, nil, "templates/new.html")

// keyName is the engine's rule. The name becomes a part of a path, so it is checked before it is sent.
var keyName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func showNew(r *web.Request) error { return r.Render(newPage, "New key", nil) }

func checkNew(r *web.Request) error {
	_, _, summary := readNew(r)
	return r.AnswerCheck(summary)
}

func create(r *web.Request) error {
	name, request, _ := readNew(r)
	if !r.Form.OK() {
		return showNew(r)
	}
	engine, err := r.Session.Engine(r.Context())
	if err == nil {
		_, err = engine.Keys().Write(r.Context(), name, request)
	}
	if err != nil {
		r.Form.RefuseByPrefix(err, map[string]string{"names": "names", "types": "types", "pool": "pool"})
		return showNew(r)
	}
	return r.Redirect(r.URL("/keys/"+name), fmt.Sprintf("The key %s is made. Choose a client to get its settings.", name))
}

// readNew refuses each field that is wrong. summary says what the key could do, if its scope is right.
func readNew(r *web.Request) (name string, request api.KeyRequest, summary string) {
	form := r.Form
	name = strings.ToLower(form.Get("name"))
	form.Refuse("name", checkName(r, name))

	request = api.KeyRequest{Names: form.List("names"), Types: form.List("types")}
	patterns, namesErr := parsePatterns(r.Tenant, request.Names)
	form.Refuse("names", namesErr)
	typesErr := checkTypes(request.Types)
	form.Refuse("types", typesErr)
	if namesErr == nil && typesErr == nil {
		summary = describeScope(patterns, request.Types)
	}

	if transfer := form.Get("transfer"); transfer != "" {
		request.Transfer = new(transfer == "yes")
	}
	if pool := form.Get("pool"); pool != "" {
		request.Pool = &pool
	}
	if text := form.Get("expire"); text != "" {
		lifetime, err := parseSpan(text)
		form.Refuse("expire", err)
		request.ExpireRecordsAfter = &lifetime
	}
	return name, request, summary
}

// checkName also refuses a name that is taken, because a write to it would change that key and hand out its secret.
func checkName(r *web.Request, name string) error {
	if !keyName.MatchString(name) {
		return fault.Usage("use up to 63 letters, digits and inner hyphens, such as home-router")
	}
	keys, err := listKeys(r)
	if hasKey(keys, name) {
		return fault.Usage("there is a key named %s already: choose another name", name)
	}
	return err
}

// parsePatterns returns the patterns as full names.
func parsePatterns(tenant api.Tenant, texts []string) ([]string, error) {
	zones := slices.Concat([]string{tenant.Zone}, tenant.FurtherZones, tenant.ReverseZones)
	var patterns []string
	for _, text := range texts {
		entry, err := scope.ParseEntry(text, zones)
		if err != nil {
			return nil, fault.Usage("%.80q %w", text, err)
		}
		patterns = append(patterns, strings.TrimSuffix(entry.Absolute.String(), "."))
	}
	return patterns, nil
}

func checkTypes(texts []string) error {
	for _, text := range texts {
		recordType, known := rrtype.Parse(text)
		if !known || !recordType.Storable() {
			return fault.Usage("%.80q is not a type of record: give names such as A, AAAA or TXT", text)
		}
	}
	return nil
}

func describeScope(patterns, types []string) string {
	what, where := "records of any type", "at any name in your zones"
	if len(types) > 0 {
		what = strings.ToUpper(strings.Join(types, ", ")) + " records"
	}
	if len(patterns) > 0 {
		where = "at " + strings.Join(patterns, ", ")
	}
	return fmt.Sprintf("This key can change %s %s.", what, where)
}

// parseSpan reads the value of an option that is a length of time.
func parseSpan(text string) (api.Seconds, error) {
	span, err := time.ParseDuration(text)
	if err != nil || span < 0 {
		return 0, fault.Usage("choose one of the times that are offered")
	}
	return api.SecondsOf(span), nil
}
