package freeipa

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	kerberos "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/tenantzone/tenantzone/internal/fault"
)

const howToLogIn = "set KRB5CCNAME=FILE:$HOME/ipa.ccache and run kinit -f, or set IPA_USER and IPA_PASS"

// negotiate returns the Authorization header (RFC 4559) for a host, from the ticket that kinit left.
func negotiate(host string) (string, error) {
	profile, err := readProfile(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if err != nil {
		return "", fault.Usage("Kerberos's settings: %w: name them in KRB5_CONFIG, or set IPA_USER and IPA_PASS", err)
	}
	path, err := cachePath(cmp.Or(os.Getenv("KRB5CCNAME"), profile.cacheName, "/tmp/krb5cc_%{uid}"))
	if err != nil {
		return "", err
	}
	cache, err := readCache(path)
	if err != nil {
		return "", fault.Usage("no Kerberos ticket for FreeIPA: %w: %s", err, howToLogIn)
	}
	tgt, found := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+cache.GetClientRealm()))
	if !found || time.Now().After(tgt.EndTime) {
		return "", fault.Refused("%s has no Kerberos ticket that is still valid: run kinit -f", path)
	}
	// FreeIPA passes the ticket on to its directory, which the KDC allows only with a forwardable one.
	profile.config.LibDefaults.Forwardable = types.IsFlagSet(&tgt.TicketFlags, flags.Forwardable)
	client, err := kerberos.NewFromCCache(cache, profile.config)
	if err != nil {
		return "", fault.Usage("%s is damaged: run kinit -f: %w", path, err)
	}
	defer client.Destroy()

	service := "HTTP/" + host
	token, err := spnego.SPNEGOClient(client, service).InitSecContext()
	if failure, ok := errors.AsType[krberror.Krberror](err); ok && failure.RootCause == krberror.NetworkingError {
		return "", fault.Unavailable("no KDC of %s can be reached: check its kdc in krb5.conf: %w", cache.GetClientRealm(), err)
	}
	if err != nil {
		return "", fault.Refused("the KDC gives no ticket for %s: check that --ipa-server is the server's own name: %w", service, err)
	}
	encoded, err := token.Marshal()
	return "Negotiate " + base64.StdEncoding.EncodeToString(encoded), err
}

// cacheType has two letters or more, since one is a drive of Windows.
var cacheType = regexp.MustCompile(`^([A-Z]{2,}):`)

func cachePath(name string) (string, error) {
	match := cacheType.FindStringSubmatch(name)
	if match != nil && match[1] != "FILE" {
		return "", fault.Usage("the Kerberos cache is of type %s, and only a file can be read: %s", match[1], howToLogIn)
	}
	expand := strings.NewReplacer("%{uid}", strconv.Itoa(os.Getuid()), "%{euid}", strconv.Itoa(os.Geteuid()), "%{TEMP}", os.TempDir())
	return expand.Replace(strings.TrimPrefix(name, "FILE:")), nil
}

func readCache(path string) (cache *credentials.CCache, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// The library checks no length, and so panics on a file that is empty or cut off.
	defer func() {
		if recover() != nil || err != nil {
			cache, err = nil, fmt.Errorf("%s is damaged, or is no cache of tickets", path)
		}
	}()
	cache = new(credentials.CCache)
	return cache, cache.Unmarshal(slices.Clip(content))
}
