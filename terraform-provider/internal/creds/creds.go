// Package creds is the ephemeral resource tenantzone_creds.
package creds

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

const leaseKey = "lease"

// lease is what OpenTofu keeps in memory for Renew and Close.
type lease struct {
	ID  string      `json:"id"`
	TTL api.Seconds `json:"ttl"`
}

func (c *creds) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m model
	var request api.CredsRequest
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	resp.Diagnostics.Append(m.Names.ElementsAs(ctx, &request.Names, false)...)
	resp.Diagnostics.Append(m.Types.ElementsAs(ctx, &request.Types, false)...)
	if resp.Diagnostics.HasError() {
		return
	}
	ttl := cmp.Or(api.Seconds(spelled.Duration.Number(m.TTL)), api.SecondsOf(connection.LeaseTTL))
	client, tenant, err := c.Connection.Tenant(ctx, m.Tenant.ValueString())
	if connection.Failed(&resp.Diagnostics, "Cannot get a key", err) {
		return
	}
	request.TTL, request.Pool, request.Role = ttl, m.Pool.ValueString(), m.Role.ValueString()
	if len(tenant.Roles) > 0 {
		request.Role = cmp.Or(request.Role, c.Connection.Role())
	}
	issued, err := client.Creds(ctx, request)
	if connection.Failed(&resp.Diagnostics, "Cannot get a key", err) {
		return
	}
	private, err := json.Marshal(lease{issued.LeaseID, ttl})
	connection.Failed(&resp.Diagnostics, "Cannot keep the lease", err)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, leaseKey, private)...)
	resp.Diagnostics.Append(m.describe(ctx, issued.Key)...)
	resp.Diagnostics.Append(resp.Result.Set(ctx, m)...)
	resp.RenewAt = time.Now().Add(connection.RenewalDelay(time.Until(issued.ExpiresAt.Time)))
}

func (m *model) describe(ctx context.Context, key api.Key) diag.Diagnostics {
	// HostPort gives every address a port, and the engine has checked the pool's.
	host, port, _ := net.SplitHostPort(rfc2136.HostPort(key.Server))
	number, _ := strconv.ParseInt(port, 10, 64)
	m.Server, m.Host, m.Port = types.StringValue(key.Server), types.StringValue(host), types.Int64Value(number)
	m.KeyName, m.Algorithm = types.StringValue(key.KeyName), types.StringValue(key.Algorithm)
	m.Secret, m.KeyFile, m.APIKey = types.StringValue(key.Secret), types.StringValue(key.KeyFile), types.StringValue(key.APIKey)
	var problems diag.Diagnostics
	m.Zones, problems = types.ListValueFrom(ctx, types.StringType, key.Zones)
	return problems
}

// Renew only warns if it fails, since the key may last long enough. If it does not, what uses it fails.
func (c *creds) Renew(ctx context.Context, req ephemeral.RenewRequest, resp *ephemeral.RenewResponse) {
	raw, problems := req.Private.GetKey(ctx, leaseKey)
	resp.Diagnostics.Append(problems...)
	client, opened, err := c.resume(raw)
	if connection.Failed(&resp.Diagnostics, "Cannot renew the key", err) {
		return
	}
	granted, err := client.RenewLease(ctx, opened.ID, opened.TTL)
	if err != nil {
		resp.Diagnostics.AddWarning("Cannot renew the key", err.Error())
	}
	if err == nil || api.IsTemporary(err) {
		resp.RenewAt = time.Now().Add(connection.RenewalDelay(granted.Duration()))
	}
}

func (c *creds) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	raw, problems := req.Private.GetKey(ctx, leaseKey)
	resp.Diagnostics.Append(problems...)
	client, opened, err := c.resume(raw)
	if err == nil {
		err = client.RevokeLease(ctx, opened.ID)
	}
	if err != nil {
		resp.Diagnostics.AddWarning("Cannot revoke the key", err.Error()+"\n\nIt ends by itself when its ttl has passed.")
	}
}

// resume reads what Open has kept.
func (c *creds) resume(private []byte) (*api.Client, lease, error) {
	var opened lease
	if err := json.Unmarshal(private, &opened); err != nil {
		return nil, lease{}, fmt.Errorf("reading the lease's ID: %w", err)
	}
	client, err := c.Connection.Client()
	return client, opened, err
}
