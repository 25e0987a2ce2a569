package servers

import (
	"encoding/json"

	"github.com/tenantzone/tenantzone/api/feed"
)

// maxHealth is several times what a server sends.
const maxHealth = 16 << 10

// parseHealth returns nil for a server that sends none, or none that can be read.
func parseHealth(text string) *feed.Health {
	var sent feed.Health
	if len(text) > maxHealth || json.Unmarshal([]byte(text), &sent) != nil {
		return nil
	}
	health := feed.NewHealth(sent.Peers, sent.NearLimit)
	health.PeerCount, health.NearLimitCount = max(health.PeerCount, sent.PeerCount), max(health.NearLimitCount, sent.NearLimitCount)
	health.Signing = sent.Signing
	for i := range health.Peers {
		peer := &health.Peers[i]
		peer.Name, peer.Tenant = parseWord(peer.Name), parseWord(peer.Tenant)
	}
	for i := range health.NearLimit {
		usage := &health.NearLimit[i]
		usage.Tenant, usage.Limit = parseWord(usage.Tenant), parseWord(usage.Limit)
	}
	return &health
}
