package api_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log"
	"time"

	"github.com/tenantzone/tenantzone/api"
)

// A tenant logs in by AppRole, and reads the key with which it sends DNS updates.
func Example() {
	address, stop := startOpenBao()
	defer stop()
	ctx := context.Background()

	client, err := api.New(api.Config{
		Addresses: []string{address},
		RoleID:    api.Secret{Text: "role-id"},
		SecretID:  api.Secret{Text: "secret-id"},
	})
	if err != nil {
		log.Panic(err)
	}
	key, err := client.Self().Keys().Get(ctx, "default")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("send updates for", key.Zones[0], "to", key.Server)
	// Output: send updates for tdemo.example.net to 192.0.2.53:53
}

// The operator onboards a tenant. The same call changes one later, and leaves alone the fields that are nil.
func ExampleCollection_Write() {
	client, stop := newClient()
	defer stop()

	request := api.TenantRequest{Index: new(api.Index(1)), AllowWildcards: new(true)}
	tenant, err := client.Tenants().Write(context.Background(), "tdemo", request)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(tenant.Zone, tenant.Subnet)
	// Output: tdemo.example.net 10.20.129.0/24
}

// A job takes a key for one name and ten minutes, and gives it back when it is done.
func ExampleTenantClient_Creds() {
	client, stop := newClient()
	defer stop()
	ctx := context.Background()

	creds, err := client.Self().Creds(ctx, api.CredsRequest{Names: []string{"web"}, TTL: api.SecondsOf(10 * time.Minute)})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(creds.Names, "until", creds.ExpiresAt.Format(time.TimeOnly))
	err = client.RevokeLease(ctx, creds.LeaseID)
	if err != nil {
		log.Panic(err)
	}
	// Output: [web] until 12:10:00
}

// The private key stays with the caller. Only a CSR goes to the engine.
func ExampleTenantClient_Sign() {
	client, stop := newClient()
	defer stop()

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Panic(err)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		log.Panic(err)
	}
	csr := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	signed, err := client.Self().Sign(context.Background(), api.SignRequest{CSR: string(csr), Labels: []string{"web"}})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(signed.Names, "is to be renewed on", signed.RenewAt.Time().Format(time.DateOnly))
	// Output: [web.tdemo.example.net] is to be renewed on 2026-03-01
}

// A program acts on the code of an error, since the wording may change.
func ExampleCodeOf() {
	client, stop := newClient()
	defer stop()

	_, err := client.Self().Keys().Write(context.Background(), "ci", api.KeyRequest{})
	if api.CodeOf(err) == api.CodeLimitReached {
		fmt.Println(err)
	}
	// Output: tenant-pki/self/keys/ci: the tenant has too many keys: delete one
}
