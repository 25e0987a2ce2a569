package feedlog

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func TestANoticeGoesOnlyWhenItIsOldAndBehindManyOthers(t *testing.T) {
	_, tenant := catest.Site(t)
	var ledger Ledger
	for i := range keptNotices + 11 {
		tenant.FurtherZones = []site.Zone{{Name: hostname.Must(fmt.Sprintf("n%d.example.org", i))}}
		ledger = ledger.Update(tenant, catest.Now.Add(time.Duration(i)*time.Second))
	}
	require.Len(t, ledger.Update(tenant, catest.Now.Add(noticeRetention)).Lost, keptNotices+10)
	require.Equal(t, ledger.Lost[10:], ledger.Update(tenant, catest.Now.Add(2*noticeRetention)).Lost)
}
