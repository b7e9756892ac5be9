/** Only a file in this folder can import its packages by name. */
export const load = (name) => import(`oldest-${name}`);
