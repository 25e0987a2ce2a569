package issuers

import (
	"encoding/base64"
	"encoding/binary"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// sendFile writes a file to a field as an operator does, with the host's own program, and returns what that printed.
func sendFile(t *testing.T, s *stack.Site, path, field, contents string) (string, error) {
	t.Helper()
	dir := folder(t, map[string]string{"file": contents})
	require.NoError(t, s.Host.WriteCLI(dir))
	args := []string{"write", s.Mount + "/" + path, field + "=@" + filepath.Join(dir, "file")}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "bao"), args...)
	cmd.Env = stack.Environ("BAO_ADDR="+s.Host.Addr, "BAO_TOKEN="+s.Operator.Token())
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestAFileFromWindowsIsNamedWithACommandThatConvertsIt(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	stacktest.Onboard(t, s, "tdemo", nil)
	key := openssl(t, makeEC, nil)
	chain := chainFor(t, newSiteCA(t), key)
	write(t, s.Operator, importCA, fields{"pem_bundle": key + chain})
	files := map[string]string{"key": key, "chain": chain}
	cer := openssl(t, "x509 -in chain -outform der", files)
	p7b := openssl(t, "crl2pkcs7 -nocrl -certfile chain", files)
	p7bDER := openssl(t, "crl2pkcs7 -nocrl -certfile chain -outform der", files)
	pfx := openssl(t, "pkcs12 -export -inkey key -in chain -passout pass:", files)
	const fromPKCS7 = "pkcs7 -print_certs"

	for what, c := range map[string]struct{ contents, cause, mend string }{
		"DER":            {cer, "binary DER", "x509 -inform der"},
		"PKCS #7 in DER": {p7bDER, "PKCS #7", "pkcs7 -inform der -print_certs"},
		"PKCS #7 in PEM": {p7b, "PKCS #7", fromPKCS7},
		"PKCS #7 labelled CERTIFICATE": {strings.NewReplacer("PKCS7", "CERTIFICATE", "\n", "\r\n").Replace(p7b), "PKCS #7",
			fromPKCS7},
		"PKCS #7 labelled in full": {strings.ReplaceAll(p7b, "PKCS7", "PKCS #7 SIGNED DATA"), "PKCS #7", fromPKCS7},
		"PKCS #7 in bare base64":   {bare(p7b), "PKCS #7", ""},
		"PFX":                      {pfx, "PKCS #12", "pkcs12 -nokeys"},
		"PFX in base64":            {base64.StdEncoding.EncodeToString([]byte(pfx)), "holds a private key", ""},
		"UTF-16":                   {inUTF16(chain, binary.LittleEndian), "UTF-16", ""},
		"UTF-16 in network order":  {inUTF16(chain, binary.BigEndian), "UTF-16", ""},
		"bare base64 in UTF-16": {inUTF16(base64.StdEncoding.EncodeToString([]byte(cer)), binary.LittleEndian), "UTF-16",
			""},
	} {
		t.Run(what, func(t *testing.T) {
			for path, field := range map[string]string{
				setSigned: "certificate", "revoke": "certificate", importCA: "pem_bundle", "crl/merge": "crl", "sign/tdemo": "csr",
			} {
				body := fields{field: c.contents}
				if field == "csr" {
					body["labels"] = "api"
				}
				require.Contains(t, refusal(t, s.Operator, path, body), c.cause, path)
			}
			printed, err := sendFile(t, s, setSigned, "certificate", c.contents)
			require.Error(t, err)
			require.Contains(t, printed, c.cause)
			if c.mend == "" {
				return
			}
			require.Contains(t, printed, "openssl "+c.mend)
			command := c.mend + " -in file"
			if c.contents == pfx {
				command += " -passin pass:"
			}
			write(t, s.Operator, setSigned, fields{"certificate": openssl(t, command, map[string]string{"file": c.contents})})
		})
	}

	write(t, s.Operator, importCA,
		fields{"pem_bundle": openssl(t, "pkcs12 -nodes -in file -passin pass:", map[string]string{"file": pfx})})

	crl := string(get(t, s, "", mountURL(s)+"/crl").body)
	printed, err := sendFile(t, s, "crl/merge", "crl", crl)
	require.Error(t, err)
	require.Contains(t, printed, "openssl crl -inform der")
	printed, err = sendFile(t, s, "crl/merge", "crl", openssl(t, "crl -inform der -in file", map[string]string{"file": crl}))
	require.NoError(t, err, printed)
}
