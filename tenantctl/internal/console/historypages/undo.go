package historypages

import (
	"net/http"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/history"
)

var undoPage = web.MustParse(templates, nil, "templates/undo.html", "templates/records.html")

// undoPatience lets an undo of many updates wait for the tenant's rate.
const undoPatience = 10 * time.Second

// undoPlan is what undoing a change would do now.
type undoPlan struct {
	Event event
	Table table
	// Conflicts are the later changes that it would overwrite.
	Conflicts   []string
	Fingerprint string
	// Outdated means that the visitor confirmed another plan than this.
	Outdated bool

	result records.Result
}

func planUndo(r *web.Request, p *records.Publisher) (undoPlan, error) {
	change, err := changeInURL(r, p)
	if err != nil {
		return undoPlan{}, err
	}
	// With Force, a conflict is part of the plan and does not end it.
	result, err := history.Undo{Change: change.ID, Force: true}.Apply(r.Context(), p, true)
	if err != nil {
		return undoPlan{}, err
	}
	plan := undoPlan{Event: change, Conflicts: history.Overwritten(result), Fingerprint: result.Fingerprint(), result: result}
	plan.Table.Planned = true
	plan.Table.Changes, plan.Table.Pager = web.Paginate(r, result.Changes)
	return plan, nil
}

func (plan undoPlan) show(r *web.Request, status int) error {
	return r.RenderStatus(status, undoPage, "Undo change "+plan.Event.ID+"?", plan)
}

func confirmUndo(r *web.Request, p *records.Publisher) error {
	plan, err := planUndo(r, p)
	if err != nil {
		return err
	}
	r.Form.SetChecked("overwrite", false) // A link must not give this consent.
	return plan.show(r, http.StatusOK)
}

func undo(r *web.Request, p *records.Publisher) error {
	plan, err := planUndo(r, p)
	if err != nil {
		return err
	}
	if plan.Fingerprint != r.Form.Get("plan") {
		plan.Outdated = true
		r.Form.SetChecked("overwrite", false)
		return plan.show(r, http.StatusConflict)
	}
	overwrites := len(plan.Conflicts) > 0
	if overwrites && !r.Form.Checked("overwrite") {
		r.Form.Refuse("overwrite", fault.Usage("tick this to go on, or undo the later changes first"))
		return plan.show(r, http.StatusUnprocessableEntity)
	}

	p.Client.RetryFor = undoPatience
	operation := records.Approved{Operation: history.Undo{Change: plan.Event.ID, Force: overwrites}, Preview: plan.result}
	result, err := operation.Apply(r.Context(), p, false)
	if err != nil && len(result.Changes) > 0 {
		return fault.Refused("The undo stopped after %s, which the history shows. %s",
			web.Count(len(result.Changes), "change"), web.Explain(err))
	}
	if err != nil {
		r.Form.Refuse("", err)
		return plan.show(r, http.StatusUnprocessableEntity)
	}
	return r.Redirect(r.URL("/history"), "Undid change "+plan.Event.ID+".")
}
