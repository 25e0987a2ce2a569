package recordset

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// isGone reports whether err says that the tenant, its pool or the zone is no longer there, and so neither is the set.
func isGone(err error) bool {
	return api.CodeOf(err) == api.CodeUnknownTenant || errors.Is(err, connection.ErrNoPool) || errors.Is(err, records.ErrNoZone)
}

// change checks the set that m describes, and calls do with a publisher for it.
func (r *recordSet) change(ctx context.Context, m *model, do func(set, *records.Publisher) error) error {
	owner, err := r.Connection.CurrentOwner(ctx, m.Tenant.ValueString())
	if err != nil {
		return err
	}
	s, err := m.set(owner)
	if err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	m.identify(owner, s)
	return r.Connection.Publish(ctx, owner, poolRule.Text(m.Pool), func(p *records.Publisher) error { return do(s, p) })
}

func (r *recordSet) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m model
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	if resp.Diagnostics.HasError() {
		return
	}
	var noted notes
	made := false
	err := r.change(ctx, &m, func(s set, p *records.Publisher) (err error) {
		noted.PTRs = s.pointing()
		if made { // The key ended between the set and its PTRs.
			return s.write(ctx, p, pointers{})
		}
		made, err = s.create(ctx, p)
		if errors.Is(err, errExists) {
			return fmt.Errorf("%s exists already, and is left as it is. To manage it here, import it:\n\n  tofu import ADDRESS '%s'",
				s, m.ID.ValueString())
		}
		return err
	})
	connection.Failed(&resp.Diagnostics, "Cannot create the record set", err)
	if err == nil || made { // A set whose PTR was refused is kept as tainted, so that a destroy finds it.
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
		noted.save(ctx, resp.Private, &resp.Diagnostics)
	}
}

func (r *recordSet) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	noted := loadNotes(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	// ptr is false while a PTR is missing, and true again if somebody puts it back.
	m.PTR = types.BoolValue(m.PTR.ValueBool() || len(noted.PTRs) > 0)
	found, err := r.refresh(ctx, &m)
	switch {
	case errors.Is(err, connection.ErrUnknown):
	case isGone(err), err == nil && !found:
		resp.State.RemoveResource(ctx)
	case !connection.Failed(&resp.Diagnostics, "Cannot read the record set", err):
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// refresh makes m say what the zone holds.
func (r *recordSet) refresh(ctx context.Context, m *model) (found bool, err error) {
	owner, err := r.Connection.Owner(ctx, m.Tenant.ValueString())
	if err != nil {
		return false, err
	}
	s, err := m.set(owner)
	if err != nil {
		return false, err
	}
	m.identify(owner, s)
	var there []dns.RR
	var hasPTRs bool
	err = r.Connection.Publish(ctx, owner, poolRule.Text(m.Pool), func(p *records.Publisher) (err error) {
		there, hasPTRs, err = s.read(ctx, p)
		return err
	})
	if err != nil || len(there) == 0 {
		return false, err
	}
	m.Records = setOf(s.spell(there, s.lines))
	m.TTL = types.Int64Value(int64(there[0].Header().Ttl))
	m.PTR = types.BoolValue(hasPTRs)
	return true, nil
}

func (r *recordSet) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, old model
	var configuredPTR types.Bool
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &old)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("ptr"), &configuredPTR)...)
	noted := loadNotes(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	own := pointers{published: noted.PTRs, present: old.PTR.ValueBool() || m.PTR.ValueBool()}
	err := r.change(ctx, &m, func(s set, p *records.Publisher) error {
		noted.PTRs = s.pointing()
		return s.write(ctx, p, own)
	})
	if connection.Failed(&resp.Diagnostics, "Cannot change the record set", err) {
		return
	}
	noted.Imported = noted.Imported && configuredPTR.IsNull()
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	noted.save(ctx, resp.Private, &resp.Diagnostics)
}

func (r *recordSet) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m model
	resp.Diagnostics.Append(req.State.Get(ctx, &m)...)
	noted := loadNotes(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	own := pointers{published: noted.PTRs, present: m.PTR.ValueBool()}
	m.Records = setOf(nil)
	err := r.change(ctx, &m, func(s set, p *records.Publisher) error { return s.write(ctx, p, own) })
	if !isGone(err) {
		connection.Failed(&resp.Diagnostics, "Cannot delete the record set", err)
	}
}

func (r *recordSet) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	m, err := r.find(ctx, req.ID)
	if connection.Failed(&resp.Diagnostics, "Cannot import the record set", err) {
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	notes{Imported: true}.save(ctx, resp.Private, &resp.Diagnostics)
}

// find reads the set that an ID names.
func (r *recordSet) find(ctx context.Context, text string) (model, error) {
	parsed, err := parseID(text)
	if err != nil {
		return model{}, err
	}
	m := model{
		Tenant: types.StringValue(parsed.tenant), Pool: types.StringValue(parsed.pool),
		Name: types.StringValue(parsed.name), Type: types.StringValue(parsed.rrtype), Records: setOf(nil),
	}
	owner, err := r.Connection.Owner(ctx, parsed.tenant)
	if err != nil {
		return model{}, err
	}
	s, err := m.set(owner)
	if err != nil {
		return model{}, err
	}
	if err := s.check(); err != nil {
		return model{}, err
	}
	m.PTR = types.BoolValue(s.isAddresses()) // This has refresh look for the PTRs.
	found, err := r.refresh(ctx, &m)
	if err == nil && !found {
		err = fmt.Errorf("%s has no records, or only those of auto_ptr: check the ID, or apply to create the set", s)
	}
	return m, err
}
