package main

import (
	"context"

	"github.com/tenantzone/tenantzone/integration/internal/bench/etcdbench"
)

var etcdGroup = group{parts: []string{etcdbench.Part}, run: runEtcd}

func runEtcd(ctx context.Context, s settings, _ []string) error {
	return etcdbench.Run(ctx, etcdbench.Settings{Report: s.report, Host: s.host, Dir: s.dir, Runs: s.runs, Quick: s.quick})
}
