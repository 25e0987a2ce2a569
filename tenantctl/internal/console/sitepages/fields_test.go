package sitepages

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/bytesize"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

func TestOnlyChangedFieldsGoIntoTheRequest(t *testing.T) {
	tenant := api.Tenant{
		Index: 3, Networks: []string{"10.0.0.0/24"}, AutoPTR: true, MaxBytes: 1_000_001,
		Metadata: map[string]string{"a=b": " c ", "d": "e"},
	}
	submit := func(changes map[string]string) (request api.TenantRequest) {
		form := web.NewForm(url.Values{})
		settings := settingsOf(tenant, &request)
		for _, s := range settings {
			asSent := strings.ReplaceAll(s.text, "\n", "\r\n")
			form.Set(s.name, asSent)
			form.Set(shownPrefix+s.name, asSent)
		}
		for name, value := range changes {
			form.Set(name, value)
		}
		require.Len(t, readChanges(form, settings), len(changes))
		require.Empty(t, form.Errors)
		return request
	}
	require.Zero(t, submit(nil))
	require.Equal(t, api.TenantRequest{
		Index: new(api.NoIndex), Networks: []string{}, AutoPTR: new(false), Metadata: map[string]string{"a=b": " c ", "d": "f"},
	}, submit(map[string]string{"index": "", "networks": " ", "auto_ptr": "", "metadata": "a=b= c \r\n\r\nd = f"}))
}

func TestASizeInAFormReadsBackAsItWas(t *testing.T) {
	for _, size := range []int{0, 1, 1000, 1024, 1_000_001, 64 << 20, 3<<30 + 1024, bytesize.Max} {
		again, err := bytesize.Parse(exactSize(size))
		require.NoError(t, err)
		require.Equal(t, size, again)
	}
}

func FuzzParsePairs(f *testing.F) {
	f.Add("owner = Network team\r\n\r\ncost=a=b")
	f.Add("a=1\na=2")
	f.Fuzz(func(t *testing.T, text string) {
		pairs, err := parsePairs(text, nil)
		if err != nil {
			return
		}
		again, err := parsePairs(pairsSetting("metadata", pairs, nil).text, nil)
		require.NoError(t, err)
		require.Equal(t, pairs, again)
	})
}
