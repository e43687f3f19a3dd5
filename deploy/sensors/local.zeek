# Add to site/local.zeek after `zkg install zeek/foxio/ja4`; see docs/recipes.md#zeek.
@load packages

# Each line then names its fields, so a shipper that sends single lines needs no `#fields` header.
redef LogAscii::use_json = T;
