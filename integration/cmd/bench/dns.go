package main

import (
	"context"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsbench"
)

func (s settings) dns() dnsbench.Settings {
	return dnsbench.Settings{
		Report: s.report, Host: s.host, Dir: s.dir, Profile: s.profile, Runs: s.runs, Quick: s.quick, Servers: s.servers,
	}
}

func compareDNS(ctx context.Context, s settings, parts []string) error {
	return dnsbench.Compare(ctx, s.dns(), parts)
}

func scaleDNS(ctx context.Context, s settings, _ []string) error { return dnsbench.Scale(ctx, s.dns()) }

func weighDNS(ctx context.Context, s settings, _ []string) error {
	return dnsbench.Memory(ctx, s.dns())
}

func compareSignedDNS(ctx context.Context, s settings, _ []string) error {
	return dnsbench.CompareSigned(ctx, s.dns())
}

func enableDNSSEC(ctx context.Context, s settings, _ []string) error {
	return dnsbench.Enable(ctx, s.dns())
}
