package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// DefaultKubernetesTokenFile is where Kubernetes mounts the token of a pod's service account.
const DefaultKubernetesTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token" //nolint:gosec // It is a path.

// Kubernetes is a login by a pod's service account, so that no secret has to be stored.
type Kubernetes struct {
	// Role is a role of OpenBao's kubernetes method.
	Role string
	// TokenFile is read at each login, since the kubelet replaces it. The default is DefaultKubernetesTokenFile.
	TokenFile string
	// Mount is the path of the method. The default is kubernetes.
	Mount string
}

// IsSet reports whether the login was given.
func (k Kubernetes) IsSet() bool { return k.Role != "" }

func (k Kubernetes) withDefaults() Kubernetes {
	k.TokenFile = cmp.Or(k.TokenFile, DefaultKubernetesTokenFile)
	k.Mount = cmp.Or(strings.Trim(k.Mount, "/"), "kubernetes")
	return k
}

// explain adds to OpenBao's refusal what it leaves out: whose token it was, and which settings decide.
func (k Kubernetes) explain(refusal error, token string) error {
	account, ok := serviceAccountOf(token)
	if !ok {
		return fmt.Errorf("%w; %s holds no token of a service account", refusal, k.TokenFile)
	}
	return fmt.Errorf("%w; the token is of %s: check that auth/%s/role/%s allows that, and that auth/%s/config can review tokens",
		refusal, account, k.Mount, k.Role, k.Mount)
}

// serviceAccountOf describes a token for a message. It checks no signature, so nothing may be decided by it.
func serviceAccountOf(token string) (description string, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return "", false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return "", false
	}
	// Kubernetes always writes the audiences as a list.
	var claims struct {
		Subject   string   `json:"sub"`
		Audiences []string `json:"aud"`
	}
	err = json.Unmarshal(payload, &claims)
	account, isAccount := strings.CutPrefix(claims.Subject, "system:serviceaccount:")
	if err != nil || !isAccount {
		return "", false
	}
	namespace, name, _ := strings.Cut(account, ":")
	audiences := strings.Join(claims.Audiences, ", ")
	return fmt.Sprintf("service account %.253q in namespace %.63q, for audience %.253q", name, namespace, audiences), true
}
