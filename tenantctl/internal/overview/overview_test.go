package overview

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

func TestAnEngineThatLacksTheNewerPathsIsNamedAsTooOld(t *testing.T) {
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := path.Base(r.URL.Path); name != "config" && name != "pools" {
			http.Error(w, `{"errors": ["1 error occurred:\n\t* unsupported path\n\n"]}`, http.StatusNotFound)
			return
		}
		_, _ = io.WriteString(w, `{"data": {"domain": "example.net", "keys": ["default"]}}`)
	}))
	defer engine.Close()
	client, err := api.New(api.Config{Addresses: []string{engine.URL}, Token: api.Secret{Text: "token"}})
	require.NoError(t, err)

	_, err = Gather(t.Context(), client, 0)
	require.ErrorContains(t, err, "run tenantctl site upgrade")
}
