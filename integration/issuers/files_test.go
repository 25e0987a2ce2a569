package issuers

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func sshKey(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	out, err := exec.CommandContext(t.Context(), stacktest.Tool(t, "ssh-keygen", "openssh-client"), "-q", "-t", "ecdsa", "-N", "",
		"-f", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	key, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(key)
}

func TestEachFormOfARequestFromOpenSSLGetsTheSameCertificate(t *testing.T) {
	t.Parallel()
	tenant := stacktest.Onboard(t, stacktest.Site(t, stacktest.SharedHost(t)), "tdemo", nil)
	for _, command := range []string{makeEC, makeRSA} {
		key := openssl(t, command, nil)
		csr := csrFor(t, key, "/CN=anything")
		files := map[string]string{"csr": csr}
		_, want := sign(t, tenant, csr, "api")
		for name, text := range map[string]string{
			"CRLF":       strings.ReplaceAll(csr, "\n", "\r\n"),
			"NEW":        openssl(t, "req -in csr -newhdr", files),
			"text above": openssl(t, "req -in csr -text", files),
			"one line":   bare(csr),
			"no PEM lines": strings.NewReplacer("-----BEGIN CERTIFICATE REQUEST-----", "", "-----END CERTIFICATE REQUEST-----",
				"").Replace(csr),
			"empty subject": csrFor(t, key, "/"),
		} {
			_, got := sign(t, tenant, text, "api")
			require.Equal(t, want, got, name)
		}
	}
}

func TestAKeyOrCertificateSentByMistakeIsNamedAndNeverRepeatedOrLogged(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	tenant, csr := stacktest.Onboard(t, s, "tdemo", nil), newCSR(t)
	ec := map[string]string{"key": openssl(t, makeEC, nil)}
	for _, key := range []string{
		ec["key"], openssl(t, makeRSA, nil), sshKey(t), openssl(t, "ec -in key", ec),
		openssl(t, "pkey -in key -aes128 -passout pass:secret", ec),
	} {
		forms := []string{
			key, bare(key), csr + key, key + csr, csr + bare(key), bare(csr) + "\n" + bare(key), csr[:100] + key,
			base64.StdEncoding.EncodeToString([]byte(key)),
		}
		for _, text := range forms {
			message := refusal(t, tenant.Login, "sign", fields{"csr": text, "labels": "api"})
			require.Contains(t, message, "csr: this holds a private key")
			requireHidden(t, key, message)
		}
		for _, text := range forms[:2] {
			for _, body := range []fields{{"labels": text}, {"common_name": text}, {"labels": "api", "format": text}} {
				body["csr"] = csr
				requireHidden(t, key, refusal(t, tenant.Login, "sign", body))
			}
		}
		requireHidden(t, key, s.Host.Process.Log())
	}

	cert := openssl(t, "req -x509 -key key -subj /CN=api", ec)
	for _, text := range []string{cert, bare(cert)} {
		message := refusal(t, tenant.Login, "sign", fields{"csr": text, "labels": "api"})
		require.Contains(t, message, "this is a certificate, not a certificate request")
		require.NotRegexp(t, `[A-Za-z0-9+/]{40}`, message)
	}
}
