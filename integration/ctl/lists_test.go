package ctl_test

import "testing"

func TestApplySendsAsManyIdentitiesAsTheEngineTakes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("apply_identities", asOnboarder(t, w.site)...)
}
