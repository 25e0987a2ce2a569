package roles_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWorkloadSignsAndRevokesOnlyWhatItsRolesWhollyCover(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("tenants/tdemo/roles/mail", fields{"entity_ids": w.vm.EntityID, "names": "mail"})
	for _, body := range []fields{
		{"labels": "WWW,mail"}, {"labels": "*.apps,a.apps"}, {"common_name": "www." + zone, "ip_sans": "10.20.129.5"},
	} {
		serial := w.write(w.vm, "sign", w.withCSR(body)).Text("serial_number")
		w.write(w.vm, "self/revoke", fields{"serial_number": serial})
	}
	for _, body := range []fields{
		{"labels": "db"}, {"labels": "www,db"}, {"labels": "@"}, {"labels": "*"}, {"labels": "apps"}, {"labels": "*.a.apps"},
		{"labels": "*.lab"}, // The role has the wildcard record, but not the names that it stands for.
		{"common_name": "www." + zone, "alt_names": "db." + zone}, {"labels": "www", "ip_sans": "10.20.129.6"}, {"ip_sans": "10.20.129.6"},
	} {
		w.refused(w.vm, "sign", w.withCSR(body), http.StatusForbidden, "outside the roles")
		serial := w.write(w.tenant.Login, "sign", body).Text("serial_number")
		w.refused(w.vm, "sign", body, http.StatusForbidden, "outside the roles")
		w.refused(w.vm, "self/revoke", fields{"serial_number": serial}, http.StatusForbidden, "outside the roles")
	}

	w.operate("tenants/tdemo", fields{"allow_wildcards": false})
	w.refused(w.vm, "sign", w.withCSR(fields{"labels": "*.apps"}), http.StatusBadRequest, "allow_wildcards")
}

func TestAWorkloadCannotBarASiblingsKeyByReplayingItsCSR(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	siblings := w.withCSR(fields{"labels": "db"})
	serial := w.write(w.tenant.Login, "sign", siblings).Text("serial_number")
	replayed := w.write(w.vm, "sign", fields{"csr": siblings["csr"], "labels": "www"}).Text("serial_number")
	w.write(w.vm, "self/revoke", fields{"serial_number": replayed, "reason": "key_compromise"})
	require.Equal(t, serial, w.write(w.tenant.Login, "sign", siblings).Text("serial_number"))
}

func TestOneWorkloadCannotUseUpTheTenantsLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	sibling := w.login("sibling")
	w.operate(webRole, fields{"entity_ids": []string{w.vm.EntityID, sibling.EntityID}})
	w.operate("tenants/tdemo", fields{"max_keys": 20, "max_certs": 20})
	for path, body := range map[string]fields{"self/creds": nil, "sign": w.withCSR(fields{"labels": "www", "force": true})} {
		w.write(w.vm, path, body)
		w.write(w.vm, path, body)
		w.refused(w.vm, path, body, http.StatusBadRequest, "a tenth")
		w.write(sibling, path, body)
		w.write(w.tenant.Login, path, body)
	}
}
