- name: the tenant comes from the token
  skill: finance_query
  claims: &ann {sub: ann, org_id: acme}
  arguments: {fiscal_year: 2024}
  expect:
    outcome: allowed
    arguments: {fiscal_year: 2024, tenant_id: acme}

- name: nobody reads another tenant's books
  skill: finance_query
  claims: *ann
  arguments: {fiscal_year: 2024, tenant_id: globex}
  expect: context_forbidden
