package publicca_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAChallengeGoesToTheEndOfItsAliases(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	w.ctl(0, "dns add-cname _acme-challenge.api step")
	w.ctl(0, "dns add-cname step _acme-challenge.shared."+zone+".")
	w.ctl(0, "dns add-cname _acme-challenge.www _acme-challenge.shared."+zone+".")
	w.ctl(0, "dns add-txt _acme-challenge.shared another-client")
	request := "cert request api --san www,*.www --install tls --agree-tos --key acme" + ca.flags()

	w.scopedKey("_acme-challenge.api,_acme-challenge.www")
	w.fails(3, request, "must be able to write TXT records at _acme-challenge.shared."+zone)

	w.scopedKey("_acme-challenge.shared")
	w.ctl(0, request)
	w.installed("tls", ca.root, "api", "www", "*.www")
	require.Equal(t, []string{"another-client"}, w.challenges("api"))
}

func TestAWildcardAliasDoesNotDivertAChallenge(t *testing.T) {
	w := newWorld(t)
	ca := w.ca()
	w.ctl(0, "dns add-cname * elsewhere.example.")
	w.ctl(0, "cert request api --install tls --agree-tos"+ca.flags())
	w.installed("tls", ca.root, "api")
}
