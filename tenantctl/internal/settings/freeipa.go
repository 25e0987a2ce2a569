package settings

import (
	"os"

	"github.com/tenantzone/tenantzone/api"
)

// IPA says where FreeIPA is, and who logs in to it.
type IPA struct {
	Server, CACert, User string
	Password             api.Secret
}

// loadIPA takes the password itself from the environment alone, and as it is, since it may end in a space.
func loadIPA(values map[string]value) IPA {
	ipa := IPA{Server: values["ipa-server"].text, CACert: values["ipa-ca-cert"].text, User: values["ipa-user"].text}
	file, password := values["ipa-password-file"], os.Getenv("IPA_PASS")
	if password == "" || file.from == fromFlag && file.text != "" {
		ipa.Password.File = file.text
	} else {
		ipa.Password.Text = password
	}
	return ipa
}
