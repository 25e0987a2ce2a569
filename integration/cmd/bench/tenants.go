package main

import (
	"context"

	"github.com/tenantzone/tenantzone/integration/internal/bench/tenantbench"
)

var tenantsGroup = group{parts: []string{tenantbench.Part}, run: runTenants}

func runTenants(ctx context.Context, s settings, _ []string) error {
	return tenantbench.Run(ctx, tenantbench.Settings{
		Report: s.report, Host: s.host, Dir: s.dir, Profile: s.profile, Runs: s.runs, Quick: s.quick, Large: s.tenants,
	})
}
