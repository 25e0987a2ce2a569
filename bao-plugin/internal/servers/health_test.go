package servers

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzHealthIsShortAndPlain(f *testing.F) {
	f.Add(`{"peers":[{"name":"ns2\u001b[2J","lag":5}` + strings.Repeat(`,{"tenant":"a b"}`, 20) + `],"peer_count":-1}`)
	f.Add(`{"near_limit":[{"tenant":"t\n","limit":"<b>","used":1,"max":0}]}`)
	f.Add(`{"peers":7}`)
	f.Fuzz(func(t *testing.T, text string) {
		health := parseHealth(text)
		if health == nil {
			return
		}
		require.LessOrEqual(t, len(health.Peers), min(maxNames, health.PeerCount))
		require.LessOrEqual(t, len(health.NearLimit), min(maxNames, health.NearLimitCount))
		for _, peer := range health.Peers {
			require.NotRegexp(t, notInWord, peer.Name+peer.Tenant)
		}
		for _, usage := range health.NearLimit {
			require.NotRegexp(t, notInWord, usage.Tenant+usage.Limit)
		}
	})
}
