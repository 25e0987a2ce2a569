package operator

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/setdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// The defaults in the schemas are the engine's. They are repeated there so that a plan can show a field going back to its
// default, and a test compares the two.

var wholeNumber = []validator.Int64{int64validator.Between(0, math.MaxInt32)}

func nameAttribute(rule spelled.Rule, description string) schema.StringAttribute {
	return schema.StringAttribute{
		Required: true, MarkdownDescription: description,
		Validators:    []validator.String{rule},
		PlanModifiers: []planmodifier.String{rule, stringplanmodifier.RequiresReplace()},
	}
}

// textAttribute has a default that the model derives.
func textAttribute(rule spelled.Rule, description string) schema.StringAttribute {
	return schema.StringAttribute{
		Optional: true, Computed: true, MarkdownDescription: description,
		Validators: []validator.String{rule}, PlanModifiers: []planmodifier.String{rule},
	}
}

// amountAttribute is a duration or a size.
func amountAttribute(rule spelled.Rule, byDefault, description string) schema.StringAttribute {
	attribute := textAttribute(rule, fmt.Sprintf("%s Default: `%s`.", description, byDefault))
	attribute.Default = stringdefault.StaticString(byDefault)
	return attribute
}

func limitAttribute(byDefault int64, description string) schema.Int64Attribute {
	return schema.Int64Attribute{
		Optional: true, Computed: true, Default: int64default.StaticInt64(byDefault), Validators: wholeNumber,
		MarkdownDescription: fmt.Sprintf("%s 0 is unlimited. Default: `%d`.", description, byDefault),
	}
}

func flagAttribute(description string) schema.BoolAttribute {
	return schema.BoolAttribute{
		Optional: true, Computed: true, Default: booldefault.StaticBool(false), MarkdownDescription: description + " Default: `false`.",
	}
}

func setAttribute(rule spelled.Rule, description string) schema.SetAttribute {
	return schema.SetAttribute{
		ElementType: types.StringType, Optional: true, Computed: true, MarkdownDescription: description,
		Default:    setdefault.StaticValue(spelled.SetOf(nil)),
		Validators: []validator.Set{rule}, PlanModifiers: []planmodifier.Set{rule},
	}
}

// listAttribute is for entries of which the first has a meaning of its own.
func listAttribute(rule spelled.Rule, description string) schema.ListAttribute {
	return schema.ListAttribute{
		ElementType: types.StringType, Required: true, MarkdownDescription: description,
		Validators: []validator.List{rule, listvalidator.SizeAtLeast(1)}, PlanModifiers: []planmodifier.List{rule},
	}
}

func pairsAttribute(description string) schema.MapAttribute {
	return schema.MapAttribute{
		ElementType: types.StringType, Optional: true, Computed: true, MarkdownDescription: description,
		Default: mapdefault.StaticValue(pairsValue(nil)), Validators: []validator.Map{mapvalidator.NoNullValues()},
	}
}

func computedText(description string) schema.StringAttribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func computedSet(description string) schema.SetAttribute {
	return schema.SetAttribute{ElementType: types.StringType, Computed: true, MarkdownDescription: description}
}

func pairsValue(pairs map[string]string) types.Map {
	values := map[string]attr.Value{}
	for key, value := range pairs {
		values[key] = types.StringValue(value)
	}
	return types.MapValueMust(types.StringType, values)
}

// pairsOf never returns nil, which in a request would mean "no change".
func pairsOf(value types.Map) map[string]string {
	pairs := map[string]string{}
	for key, element := range value.Elements() {
		text, _ := element.(types.String)
		pairs[key] = text.ValueString()
	}
	return pairs
}

func amountValue(rule spelled.Rule, prior types.String, live int64) types.String {
	return rule.String(prior, strconv.FormatInt(live, 10))
}

// orFalse is for the arguments that the engine does not store, which are null after an import.
func orFalse(flag types.Bool) types.Bool { return types.BoolValue(flag.ValueBool()) }

// parseName reads the ID of an object that has no owner.
func parseName(id string) (map[string]string, error) {
	_, err := spelled.Label(id)
	return map[string]string{"name": id}, err
}

// splitID returns the parts of an ID, or nil unless it has that many, and each is a name.
func splitID(id, separator string, count int) []string {
	parts := strings.Split(id, separator)
	for _, part := range parts {
		if _, err := spelled.Label(part); err != nil || len(parts) != count {
			return nil
		}
	}
	return parts
}
