// Package api is the Go client of the Tenantzone engine. Its types are the requests and answers that cross the wire.
//
// A [Client] logs in to OpenBao or Vault, and has the operator's paths. A [TenantClient] acts for one tenant. Objects
// that have names, such as pools, zones and keys, are in a [Collection]. A call that fails returns an [*Error], whose
// [Code] says why.
//
// A write changes only the fields that its request names. So a request's fields are pointers, slices and maps: nil leaves
// a field as it is, and an empty value clears it. DNS names in answers are in lower case and have no final dot, except for
// the names of TSIG keys and those in a server's report.
package api
