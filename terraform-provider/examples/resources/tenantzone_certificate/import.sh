# [TENANT:]SERIAL, in hex with or without colons. The next plan compares its key with that of csr.
tofu import tenantzone_certificate.api 6ba2b4ec2b2f9d3d7163e72ed07a8650eaf94ff7
