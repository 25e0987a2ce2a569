package acme

import "testing"

func TestAnAdministratorsUnusedBindingsEndWhenItLeavesAndItsAccountsStay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	registered, unused := w.account(w.demo.Login, nil), w.binding(w.demo.Login, nil)
	w.operate("tenants/tdemo", fields{"entity_ids": ""})
	_, err := w.register(newKey(t), unused)
	requireProblem(t, err, "unauthorized")
	registered.issue(www)
}
