/** The page, which is rendered on the server, can take no constant from the view's own file. */
export const PAGE_ROWS = 50;
