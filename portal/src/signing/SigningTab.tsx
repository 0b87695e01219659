import type { Endpoint } from '../api/types';
import { SecretCard } from './SecretCard';
import { VerifyCard } from './VerifyCard';

export function SigningTab({ endpoint }: { endpoint: Endpoint }) {
  return (
    <>
      <SecretCard endpoint={endpoint} />
      <VerifyCard endpoint={endpoint} />
    </>
  );
}
