package spelled

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// Description implements [validator.Describer].
func (Rule) Description(context.Context) string {
	return "Another spelling of the same value is no change."
}

// MarkdownDescription implements [validator.Describer].
func (r Rule) MarkdownDescription(ctx context.Context) string { return r.Description(ctx) }

// ValidateString implements [validator.String].
func (r Rule) ValidateString(_ context.Context, request validator.StringRequest, response *validator.StringResponse) {
	r.check(request.Path, request.ConfigValue, &response.Diagnostics)
}

// ValidateSet implements [validator.Set].
func (r Rule) ValidateSet(_ context.Context, request validator.SetRequest, response *validator.SetResponse) {
	r.checkEach(request.Path, request.ConfigValue, &response.Diagnostics)
}

// ValidateList implements [validator.List].
func (r Rule) ValidateList(_ context.Context, request validator.ListRequest, response *validator.ListResponse) {
	r.checkEach(request.Path, request.ConfigValue, &response.Diagnostics)
}

func (r Rule) check(at path.Path, value types.String, diagnostics *diag.Diagnostics) {
	if !known(value) {
		return
	}
	if _, err := r(strings.TrimSpace(value.ValueString())); err != nil {
		diagnostics.AddAttributeError(at, "Invalid "+at.String(), err.Error())
	}
}

func (r Rule) checkEach(at path.Path, value Collection, diagnostics *diag.Diagnostics) {
	for _, element := range value.Elements() {
		if element.IsNull() {
			diagnostics.AddAttributeError(at, "Invalid "+at.String(), "an entry is null: take it out, as compact() does")
		}
		text, _ := element.(types.String)
		r.check(at, text, diagnostics)
	}
}

// PlanModifyString plans the state's value if the configuration only spells it differently, which the protocol allows.
func (r Rule) PlanModifyString(_ context.Context, request planmodifier.StringRequest, response *planmodifier.StringResponse) {
	if known(request.PlanValue) {
		response.PlanValue = r.String(request.StateValue, request.PlanValue.ValueString())
	}
}

// PlanModifySet is PlanModifyString for a set.
func (r Rule) PlanModifySet(_ context.Context, request planmodifier.SetRequest, response *planmodifier.SetResponse) {
	if planned, complete := entries(request.PlanValue); complete {
		response.PlanValue = r.Set(request.StateValue, planned)
	}
}

// PlanModifyList is PlanModifyString for a list.
func (r Rule) PlanModifyList(_ context.Context, request planmodifier.ListRequest, response *planmodifier.ListResponse) {
	if planned, complete := entries(request.PlanValue); complete {
		response.PlanValue = r.List(request.StateValue, planned)
	}
}
