package pemfile_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

func TestARequestReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := catest.CSR(t)
	want, err := pemfile.Request(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"indented":     "  " + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"one line":     strings.ReplaceAll(clean, "\n", " "),
		"escaped":      strings.ReplaceAll(clean, "\n", `\n`),
		"old label":    strings.ReplaceAll(clean, "CERTIFICATE", "NEW CERTIFICATE"),
		"lower case":   strings.NewReplacer("-BEGIN CERTIFICATE REQUEST", "-begin certificate request").Replace(clean),
		"text around":  "Certificate Request:\n-------\n    Data: x\n" + clean + "\n-- \nRegards",
		"bare base64":  base64.StdEncoding.EncodeToString(want.Raw) + "\n",
	} {
		got, err := pemfile.Request(text)
		require.NoError(t, err, name)
		require.Equal(t, want.Raw, got.Raw, name)
	}
}

func TestADamagedBlockIsNeverSkipped(t *testing.T) {
	good := catest.Issuer(t).PEM[0] + "\n"
	for cause, text := range map[string]string{
		"block 1 has no END line":   good[:100] + "\n" + good,
		"block 2 has no BEGIN line": good + good[100:],
		"block 2 is damaged":        good + strings.Replace(good, "MI", "M!", 1),
		"more than 16":              strings.Repeat(good, 17),
		"UTF-16":                    strings.Join(strings.Split(good, ""), "\x00"),
		"PKCS #7":                   strings.ReplaceAll(good, "CERTIFICATE", "PKCS7"),
	} {
		_, err := pemfile.Certificates(text)
		require.ErrorContains(t, err, cause)
	}
}

func FuzzAnyTextIsReadOrRefused(f *testing.F) {
	f.Add(catest.CSR(f))
	f.Add(catest.Issuer(f).PEM[0])
	f.Fuzz(func(t *testing.T, text string) {
		var refused *refusal.Error
		if _, err := pemfile.Request(text); err != nil {
			require.ErrorAs(t, err, &refused)
		}
		if certs, err := pemfile.Certificates(text); len(certs) == 0 {
			require.ErrorAs(t, err, &refused)
		}
	})
}
