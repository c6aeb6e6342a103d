import { isObject, type JsonSchema } from "./json.ts";
import { admits, literalsOf, propertiesOf, requiredOf, type ShapesOf } from "./schemas/schema-shapes.ts";

// What a model adds to a value so that it fits a provider's rules, in answers and in tools' arguments alike.

/** The envelope's field must not be one of the answer's own, or a bare answer could pass for a wrapped one. */
export function unusedName(shapes: JsonSchema[]): string {
  let name = "value";
  while (shapes.some((shape) => Object.hasOwn(propertiesOf(shape), name))) name += "_";
  return name;
}

/** Deletes each null that stands for an absent field: one that is optional, and can't be null. */
export function dropPlaceholders(value: unknown, shapes: JsonSchema[], shapesOf: ShapesOf): void {
  if (typeof value !== "object" || value === null || shapes.length === 0) return;
  const spread = (schemas: unknown[]): JsonSchema[] => [...new Set(schemas.flatMap(shapesOf))];

  if (!isObject(value)) {
    const lists = shapes.filter((shape) => admits(shape, "array")).map(({ items }) => items ?? true);
    const uniform = lists.some(Array.isArray) ? undefined : spread(lists);
    (value as unknown[]).forEach((item, index) => {
      dropPlaceholders(
        item,
        uniform ?? spread(lists.map((items) => (Array.isArray(items) ? items[index] : items))),
        shapesOf,
      );
    });
    return;
  }

  const owners = likeliest(value, shapes, shapesOf);
  for (const [name, field] of Object.entries(value)) {
    if (typeof field !== "object") continue;
    const declaring = owners.filter((owner) => Object.hasOwn(propertiesOf(owner), name));
    const fieldShapes = spread(
      declaring.length > 0
        ? declaring.map((owner) => propertiesOf(owner)[name])
        : owners.map((owner) => owner.additionalProperties),
    );
    if (field !== null) dropPlaceholders(field, fieldShapes, shapesOf);
    else if (
      declaring.some((owner) => !requiredOf(owner).includes(name)) &&
      !fieldShapes.some((shape) => admits(shape, "null"))
    ) {
      delete value[name];
    }
  }
}

/** The members of a union that an object may be meant as, going by its discriminators and then by its field names. */
function likeliest(value: Record<string, unknown>, shapes: JsonSchema[], shapesOf: ShapesOf): JsonSchema[] {
  if (shapes.length === 1) return shapes;
  const fits = (shape: JsonSchema, name: string): boolean =>
    Object.hasOwn(value, name) &&
    shapesOf(propertiesOf(shape)[name] ?? true).some((field) => literalsOf(field)?.includes(value[name]) ?? true);
  const possible = shapes.filter(
    (shape) => admits(shape, "object") && requiredOf(shape).every((name) => fits(shape, name)),
  );
  const exact = possible.filter((shape) =>
    Object.keys(value).every((name) => Object.hasOwn(propertiesOf(shape), name)),
  );
  return exact.length > 0 ? exact : possible;
}
