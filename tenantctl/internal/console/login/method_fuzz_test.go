package login

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzEachMethodThatIsReadIsKnownAndNamedOnce(f *testing.F) {
	f.Add("ldap=auth/corp/, token")
	f.Add("oidc,oidc")
	f.Fuzz(func(t *testing.T, text string) {
		methods, err := ParseMethods(strings.Split(text, ","))
		require.Equal(t, err != nil, len(methods) == 0)
		seen := map[Kind]bool{}
		for _, method := range methods {
			require.NotEmpty(t, method.Label())
			require.NotEmpty(t, method.Mount)
			require.False(t, seen[method.Kind])
			seen[method.Kind] = true
		}
	})
}
