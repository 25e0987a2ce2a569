package sitepages

import (
	"context"
	"errors"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/checkup"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// doctorPatience is how long a DNS server has to learn of doctor's key. Other pages try only once.
const doctorPatience = 3 * time.Second

var doctorPage = parsePage("doctor.html")

// findings is a report, with what needs a person apart from the rest.
type findings struct {
	Failed, Warnings int
	ToMend, Others   []checkup.Finding
}

// showDoctor runs nothing, because the checks are slow and take a key.
func showDoctor(r *web.Request) error { return r.Render(doctorPage, "Doctor", nil) }

// runDoctor asks only servers. Package checkup keeps no state, and takes its key from OpenBao with the visitor's login.
func runDoctor(r *web.Request) error {
	tenant := r.Form.Get("tenant")
	if tenant != "" {
		_, _, err := readTenant(r, tenant)
		if err != nil && !api.IsTemporary(err) { // If OpenBao is away, that is a finding.
			r.Form.Refuse("tenant", err)
			return showDoctor(r)
		}
	}
	r.Session.Settings.Tenant, r.Session.Settings.Timeout = tenant, doctorPatience
	report, err := checkup.Run(r.Context(), r.Session)
	if errors.Is(err, context.DeadlineExceeded) {
		// The checks that were cut off have failed for that alone, so the report would mislead.
		r.Form.Refuse("tenant", fault.Usage("the checks take longer than a page may: name one tenant, or run tenantctl doctor"))
		return showDoctor(r)
	}
	if err != nil {
		return err
	}
	data := findings{Failed: report.Failed}
	for _, finding := range report.Checks {
		if finding.State == checkup.Failed || finding.State == checkup.Warning {
			data.ToMend = append(data.ToMend, finding)
		} else {
			data.Others = append(data.Others, finding)
		}
	}
	data.Warnings = len(data.ToMend) - data.Failed
	return r.Render(doctorPage, "Doctor", data)
}
