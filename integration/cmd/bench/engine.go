package main

import (
	"context"
	"slices"

	"github.com/tenantzone/tenantzone/integration/internal/bench/signbench"
)

var engineGroup = group{parts: []string{signbench.SigningPart, signbench.ScalePart}, run: runEngine}

func runEngine(ctx context.Context, s settings, parts []string) error {
	given := signbench.Settings{Report: s.report, Host: s.host, Dir: s.dir, Runs: s.runs, Quick: s.quick}
	if slices.Contains(parts, signbench.SigningPart) {
		if err := signbench.Signing(ctx, given); err != nil {
			return err
		}
	}
	if slices.Contains(parts, signbench.ScalePart) {
		return signbench.Scale(ctx, given)
	}
	return nil
}
