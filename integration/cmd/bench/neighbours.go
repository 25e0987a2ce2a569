package main

import (
	"context"

	"github.com/tenantzone/tenantzone/integration/internal/bench/neighbourbench"
)

var neighboursGroup = group{parts: []string{neighbourbench.Part}, run: runNeighbours}

func runNeighbours(ctx context.Context, s settings, _ []string) error {
	return neighbourbench.Run(ctx, neighbourbench.Settings{
		Report: s.report, Host: s.host, Dir: s.dir, Loads: s.loads, LoadTime: s.loadTime, Quick: s.quick,
	})
}
