package connection

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// Failed adds err to the diagnostics under a summary such as "Cannot read the zone", and reports whether there was one.
func Failed(diagnostics *diag.Diagnostics, summary string, err error) bool {
	if err != nil {
		diagnostics.AddError(summary, err.Error())
	}
	return err != nil
}

// Resource is embedded in a resource, to give it the provider's connection.
type Resource struct{ Connection *Connection }

// Configure takes the connection. There is none yet during validation.
func (r *Resource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.Connection, _ = req.ProviderData.(*Connection)
}

// DataSource is embedded in a data source, to give it the provider's connection.
type DataSource struct{ Connection *Connection }

// Configure takes the connection. There is none yet during validation.
func (d *DataSource) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.Connection, _ = req.ProviderData.(*Connection)
}

// Ephemeral is embedded in an ephemeral resource, to give it the provider's connection.
type Ephemeral struct{ Connection *Connection }

// Configure takes the connection. There is none yet during validation.
func (e *Ephemeral) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	e.Connection, _ = req.ProviderData.(*Connection)
}
