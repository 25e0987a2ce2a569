// Package operator has the operator's resources: tenants, roles, pools and peers. Each is one object of the engine, so they
// share their life cycle, which this file has. The other files say what each kind holds.
package operator

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// kind describes one type of resource.
type kind struct {
	noun   string
	schema schema.Schema
	// parseID returns the attributes that an import's ID stands for.
	parseID func(id string) (map[string]string, error)
	// volatile is the attributes that any write may change, unless the configuration gives them.
	volatile []string
}

// model is the attributes of one object. Read and Write leave the engine's answer in it, in the spelling that it had.
// The methods are exported because the linter cannot see that a generic interface uses them.
type model[M any] interface {
	*M
	// ID is what an import takes. An object whose ID changes is replaced.
	ID() string
	Read(ctx context.Context, client *api.Client) error
	// Write sends every field, so that one which the configuration has lost goes back to its default. before is nil for a new object.
	Write(ctx context.Context, client *api.Client, config M, before *M) error
	Delete(ctx context.Context, client *api.Client) error
}

// deriver is a model with attributes that follow from others. Derive gets a plan in which they are as in the state.
type deriver[M any] interface {
	Derive(ctx context.Context, client *api.Client, config, state M) error
}

// guarded is a model that may refuse to be deleted.
type guarded interface{ checkDelete() error }

// object is the resource for a model.
type object[M any, P model[M]] struct {
	connection.Resource
	kind
}

// creating keeps two resources with one name from both finding it free. The engine has no write that only creates.
var creating sync.Mutex

func (o *object[M, P]) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + o.noun
}

func (o *object[M, P]) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = o.schema
}

func (o *object[M, P]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var config, plan M
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	done := o.attempt(&resp.Diagnostics, "create", &plan, func(client *api.Client) error {
		creating.Lock()
		defer creating.Unlock()
		if err := o.checkAbsent(ctx, client, plan); err != nil {
			return err
		}
		return P(&plan).Write(ctx, client, config, nil)
	})
	if done {
		resp.Diagnostics.Append(resp.State.Set(ctx, plan)...)
	}
}

func (o *object[M, P]) checkAbsent(ctx context.Context, client *api.Client, probe M) error {
	err := P(&probe).Read(ctx, client)
	switch {
	case err == nil:
		return fmt.Errorf("it exists already: import it, with an import block or `tofu import tenantzone_%s.NAME %s`",
			o.noun, P(&probe).ID())
	case isAbsent(err):
		return nil
	}
	return err
}

func (o *object[M, P]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state M
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if o.unconfigured() {
		return
	}
	var gone bool
	done := o.attempt(&resp.Diagnostics, "read", &state, func(client *api.Client) error {
		err := P(&state).Read(ctx, client)
		gone = isAbsent(err)
		if gone {
			return nil
		}
		return err
	})
	switch {
	case gone:
		resp.State.RemoveResource(ctx)
	case done:
		resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
	}
}

func (o *object[M, P]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var config, plan, state M
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	done := o.attempt(&resp.Diagnostics, "change", &state, func(client *api.Client) error {
		return P(&plan).Write(ctx, client, config, &state)
	})
	if done {
		resp.Diagnostics.Append(resp.State.Set(ctx, plan)...)
	}
}

func (o *object[M, P]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state M
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	o.checkDelete(&resp.Diagnostics, &state) // The plan has asked too, but it is not told of -replace.
	o.attempt(&resp.Diagnostics, "destroy", &state, func(client *api.Client) error {
		err := P(&state).Delete(ctx, client)
		if isAbsent(err) {
			return nil
		}
		return err
	})
}

func (o *object[M, P]) checkDelete(diagnostics *diag.Diagnostics, state P) {
	if guard, ok := any(state).(guarded); ok {
		connection.Failed(diagnostics, o.summary("destroy", state), guard.checkDelete())
	}
}

func (o *object[M, P]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	attributes, err := o.parseID(req.ID)
	if connection.Failed(&resp.Diagnostics, "Cannot import the "+o.noun, err) {
		return
	}
	for name, value := range attributes {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root(name), value)...)
	}
}

// attempt runs a step unless something has failed already, and reports whether it succeeded. The step's error and the
// engine's warnings go into the diagnostics.
func (o *object[M, P]) attempt(diagnostics *diag.Diagnostics, verb string, subject P, step func(*api.Client) error) bool {
	if diagnostics.HasError() {
		return false
	}
	summary := o.summary(verb, subject)
	warn := func(warning string) { diagnostics.AddWarning("The engine warns of "+o.noun+" "+subject.ID(), warning) }
	client, err := o.Connection.Client()
	if err == nil {
		err = step(client.WithWarnings(warn))
	}
	return !connection.Failed(diagnostics, summary, err)
}

func (o *object[M, P]) summary(verb string, subject P) string {
	return fmt.Sprintf("Cannot %s %s %s", verb, o.noun, subject.ID())
}

// unconfigured reports whether the provider block depends on something that is not applied yet.
func (o *object[M, P]) unconfigured() bool {
	_, err := o.Connection.Client()
	return errors.Is(err, connection.ErrUnknown)
}

// isAbsent goes by the code and not the status, since a wrong mount is a 404 too, and must not empty the state.
func isAbsent(err error) bool {
	code := api.CodeOf(err)
	return code == api.CodeNotFound || code == api.CodeUnknownTenant
}
