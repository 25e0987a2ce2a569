package backend

import (
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

// testdata/format1-holders.json adds two holders to a certificate of format1-acme.json. It never changes.
func TestStoredHoldersOpen(t *testing.T) {
	s := newPeerSite(t, "format1-certs.json", "format1-acme.json", "format1-holders.json")
	answer := s.write("self/revoke", body{"serial_number": "6ba2b4ec2b2f9d3d7163e72ed07a8650eaf94ff7", "holder": "first"})
	require.Subset(t, answer.Data, body{"holders": 1, "reason": ""})
}

func TestSignAndHoldNoteHoldersForRevoke(t *testing.T) {
	s := newPeerSite(t)
	csr := catest.CSR(t)
	serial := s.write("sign", body{"csr": csr, "labels": "api", "holder": "a"}).Data["serial_number"].(string)
	require.Equal(t, true, s.write("sign", body{"csr": csr, "labels": "api", "holder": "b"}).Data["reused"])
	hold := "self/certs/" + serial + "/hold"
	require.Equal(t, 3, s.write(hold, body{"holder": "c"}).Data["holders"])

	s.refuses(logical.UpdateOperation, hold, nil, "holder is missing")
	s.refuses(logical.UpdateOperation, "sign", body{"csr": csr, "labels": "api", "holder": "a/b"}, "cannot name a holder")
	s.refuses(logical.UpdateOperation, "self/revoke", body{"name": "api.tdemo.example.net", "holder": "a"}, "send serial_number")

	require.Subset(t, s.write("self/revoke", body{"serial_number": serial, "holder": "a"}).Data, body{"holders": 2, "state": "valid"})
	require.Subset(t, s.write("revoke", body{"serial_number": serial, "holder": "b"}).Data, body{"holders": 1, "state": "valid"})
	require.Subset(t, s.write("self/revoke", body{"serial_number": serial, "holder": "c"}).Data, body{"holders": 0, "state": "revoked"})
	s.refuses(logical.UpdateOperation, hold, body{"holder": "c"}, "is revoked")
}

func TestAWorkloadReadsHoldsAndLetsGoOnlyTheCertificatesInItsRoles(t *testing.T) {
	s := newPeerSite(t)
	s.write("tenants/tdemo", body{"allow_subdomains": true})
	for label, allowed := range map[string]bool{"shop.apps": true, "elsewhere": false} {
		serial := s.write("sign", body{"csr": catest.CSR(t), "labels": label, "holder": "a"}).Data["serial_number"].(string)
		path := "self/certs/" + serial
		for _, request := range []*logical.Request{
			{Operation: logical.ReadOperation, Path: path, EntityID: "vm"},
			{Operation: logical.UpdateOperation, Path: path + "/hold", Data: body{"holder": "a"}, EntityID: "vm"},
			{Operation: logical.UpdateOperation, Path: "self/revoke", Data: body{"serial_number": serial, "holder": "a"}, EntityID: "vm"},
		} {
			response, err := s.HandleRequest(t.Context(), request)
			if allowed {
				require.NoError(t, err)
				require.NoError(t, response.Error())
			} else {
				require.ErrorContains(t, response.Error(), "outside the roles")
			}
		}
		require.Equal(t, allowed, s.do(logical.ReadOperation, path, nil).Data["state"] == "revoked")
	}
}

func TestAWorkloadDoesNotLearnWhoElseAskedForACertificate(t *testing.T) {
	s := newPeerSite(t)
	s.write("tenants/tdemo", body{"allow_subdomains": true})
	as := func(entity string, operation logical.Operation, path string, data body) body {
		response, err := s.HandleRequest(t.Context(), &logical.Request{Operation: operation, Path: path, Data: data, EntityID: entity})
		require.NoError(t, err)
		require.NoError(t, response.Error())
		return response.Data
	}
	signedBy := func(entity string) string {
		signed := as(entity, logical.UpdateOperation, "sign", body{"csr": catest.CSR(t), "labels": "shop.apps"})
		return "self/certs/" + signed["serial_number"].(string)
	}
	own, others := signedBy("vm"), signedBy("alice")
	require.Equal(t, "vm", as("vm", logical.ReadOperation, own, nil)["entity_id"])
	require.Subset(t, as("vm", logical.ReadOperation, others, nil), body{"entity_id": "", "requested_by": ""})
	require.Equal(t, "vm", as("alice", logical.ReadOperation, own, nil)["entity_id"])
}
